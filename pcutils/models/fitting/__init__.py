"""Fit models to one person at a time, by maximum likelihood, and compare the fits."""
