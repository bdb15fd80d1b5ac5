"""The files of the checkout on which a chapter's outputs depend, besides the chapter itself."""

from pathlib import Path

from pcutils.data import sources

from . import gather
from .files import RESULTS, ROOT


def code_files() -> list[Path]:
    """List the code that every chapter runs on, with the pins and the hashes of the data."""
    files = list(ROOT.glob("pcutils/**/*.py"))
    files += [ROOT / "tools/notebook.py", ROOT / "tools/rounding.py"]  # They shape the outputs.
    return [*files, sources.REGISTRY, ROOT / "requirements.txt"]


def table_files(name: str) -> list[Path]:
    """List the printed values and the stored results that a chapter may read."""
    published = list(ROOT.glob(f"data/published/{name}.csv"))  # Not every chapter has one.
    gathered = {RESULTS / f"{kind}.csv" for kind in gather.COLUMNS}
    slow_results = set(RESULTS.glob("*.csv*")) - gathered
    return [*published, *(gathered if name == "scorecard" else slow_results)]
