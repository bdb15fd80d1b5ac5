"""Linear mixed models."""

from pcutils.mixed.model import MixedModel, mixed_model

__all__ = ["MixedModel", "mixed_model"]
