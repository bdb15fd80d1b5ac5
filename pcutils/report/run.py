"""Run the report's notebook, and put its results in place only once all of them exist."""

import contextlib
import hashlib
import itertools
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import jinja2
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from pcutils.report import outputs
from pcutils.staging import staging_folder


class _OwnInterpreter(AsyncKernelManager):
    """Starts this Python, whatever kernels and IPython start-up files the user has."""

    #: papermill makes the manager and keeps it to itself, so each one signs in here.
    managers: ClassVar[list["_OwnInterpreter"]] = []

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.managers.append(self)

    @classmethod
    def stop_all(cls) -> None:
        """End any kernel that papermill left running, as after Ctrl-C while it was starting."""
        while cls.managers:
            manager = cls.managers.pop()
            process = getattr(manager.provisioner, "process", None)
            if process is not None:
                process.kill()
                process.wait()
            manager.cleanup_connection_file()

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        settings = {"IPYTHONDIR": os.getcwd(), "MPLBACKEND": "agg"}
        # joblib's tracker tidies up after a stopped kernel, and would warn that it had to.
        filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
        settings["PYTHONWARNINGS"] = ",".join(filter(None, filters))
        return KernelSpec(argv=launch, language="python", env=settings)

    async def _async_interrupt_kernel(self) -> None:
        """Interrupt the kernel alone, as each shutdown does first. It stops its own workers."""
        if os.name == "posix" and (process := getattr(self.provisioner, "process", None)):
            process.send_signal(signal.SIGINT)
        else:
            await super()._async_interrupt_kernel()


def check_folder(out: Path, inputs: list[str], fit: bool) -> None:
    """Refuse a folder in which the report would displace an input, or another program's file.

    Parameters
    ----------
    out : Path
        The folder for the results.
    inputs : list of str
        The paths of the files that the report reads.
    fit : bool
        Whether the report includes the learning models, and so writes their files.
    """
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file.")
    names = [name for name in outputs.NAMES if fit or name not in outputs.FITTED]
    for name in names:
        target = out / name
        if target.exists() and any(target.samefile(path) for path in inputs):
            raise ValueError(f"The report would overwrite its input {target}. Use another --out.")
    outputs.check_replaceable(out, names)


def notebook_for(options: dict[str, Any]) -> NotebookNode:
    """Write out the calls that the command's options stand for."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), trim_blocks=True)
    templates.filters["literal"] = repr
    script = templates.get_template("notebook.py.jinja").render(options)
    _, *parts = re.split(r"(?m)^# %% (\w+)\n", script)
    new = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    cells = [new[kind](text.strip()) for kind, text in zip(parts[::2], parts[1::2], strict=True)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def run(options: dict[str, Any], out: Path) -> list[Path]:
    """Run the report's notebook, and save it with the files that it writes.

    Parameters
    ----------
    options : dict
        The values that the notebook's template needs.
    out : Path
        The folder for the results.

    Returns
    -------
    list of Path
        The files written, with the notebook last.
    """
    out.mkdir(parents=True, exist_ok=True)
    with staging_folder(out):
        pass  # If the folder can't be written to, say so now and not after a long fit.

    with _kernel_folder() as folder:
        notebook = _execute(options, folder)
        # The files are read and written anew. Moved, they would stay as private as their folder.
        files = {name: (folder / name).read_bytes() for name in outputs.read_record(folder)}

    del notebook.metadata["papermill"]
    notebook.metadata["pcutils"] = {"cells": _fingerprint(notebook)}
    text = nbformat.writes(notebook) + "\n"
    files[_free_name(out).name] = text.encode()
    outputs.save(out, files)
    return [out / name for name in files]


@contextlib.contextmanager
def _kernel_folder() -> Iterator[Path]:
    """Give the kernel a private folder to work in, and remove it once the kernel has ended."""
    # Not TemporaryDirectory: in early releases of Python 3.11, it recurses without end on a
    # folder that Windows won't remove, even when told to ignore errors.
    folder = tempfile.mkdtemp(prefix="pcutils-")
    try:
        yield Path(folder)
    finally:
        # Windows won't remove a folder in which a process still works. The kernel's workers
        # may outlive it, and a leftover in the temporary folder is no reason to lose a report.
        _OwnInterpreter.stop_all()
        shutil.rmtree(folder, ignore_errors=True)


def _execute(options: dict[str, Any], folder: Path) -> NotebookNode:
    """Run the report's notebook in `folder`, and give it with its outputs."""
    arguments = ["--IPKernelApp.log_level=CRITICAL"]  # Ctrl-C logs a traceback
    # As it stops, the kernel waits in vain for one of joblib's processes, and asyncio logs that.
    start = "import logging, sys; logging.getLogger('asyncio').disabled = True"
    terminal = sys.stderr.isatty()
    if terminal and options["fit"]:
        # The kernel inherits the terminal. Given back its stderr, the library draws its own bars.
        arguments += ["--IPKernelApp.capture_fd_output=False"]
        start += "; sys.stderr = sys.__stderr__"
    try:
        return papermill.execute_notebook(
            notebook_for(options),
            None,
            cwd=str(folder),
            progress_bar=terminal and not options["fit"],
            kernel_manager_class=_OwnInterpreter,
            extra_arguments=[*arguments, f"--IPKernelApp.code_to_run={start}"],
        )
    except papermill.PapermillExecutionError as error:
        raise RuntimeError(f"The analysis failed. {error.ename}: {error.evalue}") from None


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
