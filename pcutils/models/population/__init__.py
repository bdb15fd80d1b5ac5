"""Fit a model to everyone at once. `fitting` is the way in, and `sampler` the way through."""
