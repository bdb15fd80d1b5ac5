"""Fit the choices alone of each distinct participant in Lai & Gershman (2024)."""

from pcutils.papers.lai2024_models import CHOICES

from ..files import save
from ._fits import distinct_people, fit


def main() -> None:
    """Write ``fits_choices.csv``."""
    fits = fit("choices", distinct_people(), CHOICES.values(), rt=None)
    save("fits_choices.csv", fits)
