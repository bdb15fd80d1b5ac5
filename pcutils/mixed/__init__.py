"""Linear mixed models.

Start with `model`, which takes these steps in turn:

- `formulas` turns a table into matrices, with the help of `designs` and `slopes`.
- `likelihood` fits the model to them.
- `inference` tests the fixed effects, or `robust` does if the model lacks a random slope.
- `result` holds what was found, and prints it.
"""

from pcutils.mixed.model import mixed_model
from pcutils.mixed.result import MixedModel

__all__ = ["MixedModel", "mixed_model"]
