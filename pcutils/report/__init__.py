"""The report on a lab's own trials: its inputs, its notebook, and the running of that notebook."""
