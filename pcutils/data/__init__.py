"""Loaders: from the authors' files to tidy trials."""
