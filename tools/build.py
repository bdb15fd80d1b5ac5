"""Get the data, execute the chapters that are out of date, and build the HTML."""

import argparse
import os
import re
import subprocess
import sys
import time
import tomllib
from importlib.metadata import version
from pathlib import Path

import joblib

from pcutils.data import sources

from . import cover, gather, notebook
from .data import find_data
from .execute import ChapterError, refresh
from .files import BUILD, NOTEBOOKS, RESULTS, ROOT, fingerprint, write
from .site import STORED
from .slow import _subsampling, ablation

STAMPS = BUILD / "executed"


def toolchain() -> str:
    """Hash the code that every chapter runs on.

    Of the installed packages only the library's own count, so adding a tool reruns nothing.
    """
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    requirements = pyproject["project"]["dependencies"]
    # A package's name ends where its extras or its bounds begin.
    packages = [re.split(r"[^\w.-]", requirement)[0] for requirement in requirements]
    versions = [version(package) for package in packages]

    files = list(ROOT.glob("pcutils/**/*.py"))
    files += [sources.REGISTRY, ROOT / "tools/notebook.py", ROOT / "requirements.txt"]
    return f"{fingerprint(files)} {joblib.hash(versions)}"


def inputs(name: str, data: list[Path]) -> str:
    """Hash the tables and data that a chapter's outputs depend on."""
    path = NOTEBOOKS / f"{name}.ipynb"
    gathered = [RESULTS / f"{kind}.csv" for kind in gather.COLUMNS]
    files = [*(ROOT / "data" / "published").glob(f"{name}.csv")]
    files += gathered if name == "scorecard" else set(RESULTS.glob("*.csv*")) - set(gathered)
    files += data if notebook.needs_data(notebook.read(path)) else []
    return fingerprint(files)


def update(name: str, data: list[Path], code: str) -> str:
    """Execute a chapter unless it, its inputs and `code` (the toolchain's hash) are unchanged."""
    path, stamp, used = NOTEBOOKS / f"{name}.ipynb", STAMPS / name, f"{code} {inputs(name, data)}"
    if stamp.exists() and stamp.read_text() == f"{used} {fingerprint([path])}":
        return f"{name}: up to date"
    start = time.monotonic()
    refresh(path)
    write(stamp, f"{used} {fingerprint([path])}".encode())
    return f"{name}: executed in {time.monotonic() - start:.0f} s"


def stored_chapters() -> list[str]:
    """List the chapters that need the data, checking that their outputs belong to their code."""
    stored = []
    for name in gather.chapters():
        path = NOTEBOOKS / f"{name}.ipynb"
        chapter = notebook.read(path)
        if notebook.needs_data(chapter):
            if chapter.metadata.get("executed", {}).get("code") != notebook.stamp(chapter)["code"]:
                raise ChapterError(
                    f"The code or outputs of {name}.ipynb have changed since it was executed, and "
                    "it can't be rerun without the data. Set PCUTILS_DATA, or undo the change."
                )
            notebook.normalise(chapter)  # An edit to the prose alone needs no data.
            write(path, notebook.to_bytes(chapter))
            stored.append(name)
    return stored


def render(stored: list[str], output: Path = ROOT) -> None:
    """Build ``OUTPUT/_build/html`` from the notebooks as they stand, with warnings as errors."""
    # --all, because Sphinx would not repeat a warning about a page that it has already read.
    options = ["--all", "--warningiserror", "--nitpick", "--keep-going", "--quiet"]
    command = [str(Path(sys.executable).with_name("jupyter-book")), "build", str(ROOT), *options]
    environment = os.environ | {STORED: " ".join(stored)}
    subprocess.run([*command, "--path-output", str(output)], env=environment, check=True)


def build(strict: bool) -> None:
    """Bring the chapters, the scorecard and the HTML up to date."""
    data, code = find_data(strict), toolchain()
    stored = [] if data else stored_chapters()
    names = [name for name in gather.chapters() if name not in [*stored, "scorecard"]]
    parallel = joblib.Parallel(n_jobs=min(joblib.cpu_count(), 4), return_as="generator_unordered")
    for line in parallel(joblib.delayed(update)(name, data, code) for name in names):
        print(line, flush=True)
    _subsampling.check()
    if data:
        ablation.check()
    gather.gather()
    print(update("scorecard", data, code), flush=True)
    write(ROOT / "book" / "cover.png", cover.draw())
    render(stored)
    if stored:
        print(
            "The data could not be reached. These chapters were NOT executed, and show their "
            f"stored outputs: {', '.join(stored)}."
        )


def main() -> None:
    """Build the book, and turn a failure into a message and an exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strict", action="store_true", help="fail rather than use stored outputs")
    try:
        build(parser.parse_args().strict)
    except (ChapterError, sources.DataError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"The build failed. {error}") from None


if __name__ == "__main__":
    main()
