"""The glue between a learner's Python and numba."""
