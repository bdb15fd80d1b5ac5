"""Run the report's notebook, and put its results in place only once all of them exist."""

import hashlib
import itertools
import os
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from pcutils.report.outputs import SIGNATURES, check_replaceable, page


class _OwnInterpreter(AsyncKernelManager):
    """Starts this Python, whatever kernels and IPython start-up files the user has."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        settings = {"IPYTHONDIR": os.getcwd(), "MPLBACKEND": "agg"}
        return KernelSpec(argv=launch, language="python", env=settings)


def check_folder(out: Path, inputs: list[str]) -> None:
    """Refuse a folder in which the report would overwrite an input, or anything it didn't write."""
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file.")
    for name in SIGNATURES:
        if not (target := out / name).exists():
            continue
        if any(target.samefile(path) for path in inputs):
            raise ValueError(f"The report would overwrite its input {target}. Use another --out.")
        check_replaceable(target, name)


def run(parameters: dict[str, Any], out: Path) -> list[Path]:
    """Write ``report.html``, ``summary.csv`` and the notebook into `out`, and give their paths."""
    template = files(__package__).joinpath("report.ipynb").read_text("utf-8")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.resolve()) as folder:
        try:
            notebook = papermill.execute_notebook(
                nbformat.reads(template, as_version=4),
                None,
                parameters,
                cwd=folder,
                progress_bar=sys.stderr.isatty(),
                kernel_manager_class=_OwnInterpreter,
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # Ctrl-C logs a traceback
            )
        except papermill.PapermillExecutionError as error:
            raise RuntimeError(f"The analysis failed. {error.ename}: {error.evalue}") from None
        del notebook.metadata["papermill"]
        notebook.metadata["pcutils"] = {"cells": _fingerprint(notebook)}
        staged = Path(folder)
        (staged / "report.html").write_text(page(notebook), "utf-8")
        nbformat.write(notebook, staged / "report.ipynb")
        targets = {name: out / name for name in SIGNATURES} | {"report.ipynb": _free_name(out)}
        return [(staged / name).replace(target) for name, target in targets.items()]


def _fingerprint(notebook: NotebookNode) -> str:
    cells = [(cell.cell_type, cell.source) for cell in notebook.cells]
    return hashlib.sha256(ascii(cells).encode()).hexdigest()


def _free_name(out: Path) -> Path:
    """Give the first of report.ipynb, report-2.ipynb... that holds none of the user's work."""
    paths = (out / f"report{f'-{n}' * (n > 1)}.ipynb" for n in itertools.count(1))
    return next(path for path in paths if not path.exists() or _unedited(path))


def _unedited(path: Path) -> bool:
    try:
        notebook = nbformat.read(path, as_version=4)
        return notebook.metadata["pcutils"]["cells"] == _fingerprint(notebook)
    except Exception:  # Whatever can't be read as our notebook is the user's.
        return False
