"""Fit the eight models of Lai & Gershman (2024) to all 200 records, in both variants."""

import pandas as pd

from pcutils import load_tasks
from pcutils.papers.lai2024_models import DEFAULT, PUBLISHED, with_blocks

from ..files import save
from ._fits import fit, fit_as_published


def main() -> None:
    """Write ``fits.csv``."""
    trials = load_tasks()
    variants = {
        "published": fit_as_published("published", trials, PUBLISHED.values()),
        "default": fit("default", with_blocks(trials), DEFAULT.values(), rt="rt"),
    }
    fits = pd.concat(variants, names=["variant"]).reset_index("variant")
    first = ["participant", "model"]
    rest = fits.columns.drop(first)
    save("fits.csv", fits[[*first, *rest]])
