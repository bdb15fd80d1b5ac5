"""Get the data, execute the chapters that are out of date, and build the HTML."""

import argparse
import os
import subprocess
import sys
import time
from importlib.metadata import distributions
from pathlib import Path

import joblib

from pcutils.data import sources

from . import cover, gather, notebook
from .execute import ChapterError, refresh
from .files import BUILD, NOTEBOOKS, RESULTS, ROOT, fingerprint, write
from .site import STORED

STAMPS = BUILD / "executed"


def find_data(strict: bool) -> list[Path]:
    """Give the paths of the authors' files, or none if they can't be reached."""
    if sources.is_simulated():
        raise ChapterError("PCUTILS_DATA names a simulated cohort, which must not reach the book.")
    try:
        return [sources.locate(name) for name in sources.FILES]
    except sources.DataUnreachableError as error:
        if strict:
            raise
        print(error, flush=True)
        return []


def inputs(name: str, data: list[Path]) -> str:
    """Hash everything outside a chapter that its outputs depend on."""
    path = NOTEBOOKS / f"{name}.ipynb"
    gathered = [RESULTS / f"{kind}.csv" for kind in gather.COLUMNS]
    files = [*(ROOT / "pcutils").rglob("*.py"), ROOT / "tools" / "notebook.py"]
    files += (ROOT / "data" / "published").glob(f"{name}.csv")
    files += gathered if name == "scorecard" else set(RESULTS.glob("*.csv*")) - set(gathered)
    files += data if notebook.needs_data(notebook.read(path)) else []
    packages = sorted({(package.name, package.version) for package in distributions()})
    return f"{fingerprint(files)} {joblib.hash(packages)}"


def update(name: str, data: list[Path]) -> str:
    """Execute a chapter unless nothing it depends on has changed, and say which."""
    path, stamp, used = NOTEBOOKS / f"{name}.ipynb", STAMPS / name, inputs(name, data)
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
    data = find_data(strict)
    stored = [] if data else stored_chapters()
    names = [name for name in gather.chapters() if name not in [*stored, "scorecard"]]
    parallel = joblib.Parallel(n_jobs=min(joblib.cpu_count(), 4), return_as="generator_unordered")
    for line in parallel(joblib.delayed(update)(name, data) for name in names):
        print(line, flush=True)
    gather.gather()
    print(update("scorecard", data), flush=True)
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
    parser.add_argument("--data-only", action="store_true", help="only download the data")
    options = parser.parse_args()
    try:
        if options.data_only:
            find_data(strict=True)
        else:
            build(options.strict)
    except (ChapterError, sources.DataError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"The build failed. {error}") from None


if __name__ == "__main__":
    main()
