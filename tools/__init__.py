"""Build the book: execute chapters, gather the scorecard and recompute slow results."""
