"""From checked trials to numbers."""
