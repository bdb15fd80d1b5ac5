"""The eight models of Lai & Gershman (2024) on their tasks, in two variants.

``DEFAULT`` follows the paper's equations, and ``CHOICES`` has the same learners for choices alone.
``PUBLISHED`` gives the authors' stored log-likelihoods.
"""

from pcutils.papers.lai2024_models.default import (
    ADAPTIVE,
    CHOICES,
    COMPRESSION,
    DEFAULT,
    LABELS,
    with_blocks,
)
from pcutils.papers.lai2024_models.published import PUBLISHED

__all__ = ["ADAPTIVE", "CHOICES", "COMPRESSION", "DEFAULT", "LABELS", "PUBLISHED", "with_blocks"]
