"""The report on a researcher's own trials: a page, its figures, its tables and its notebook."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"page": ["write"]})
