"""Places in the checkout, and how the tools write to them."""

import gzip
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "_build"
NOTEBOOKS = ROOT / "notebooks"
RESULTS = ROOT / "data" / "results"


def write(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the old one whole."""
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(name: str, table: pd.DataFrame, float_format: str | None = None) -> None:
    """Write ``data/results/NAME``, a ``.csv`` or ``.csv.gz`` file, without the index."""
    content = table.to_csv(index=False, float_format=float_format, lineterminator="\n").encode()
    if name.endswith(".gz"):
        content = gzip.compress(content, mtime=0)  # With no date in it, a rerun makes no diff.
    write(RESULTS / name, content)


def fingerprint(paths: Iterable[Path]) -> str:
    """Hash the contents of some files."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
