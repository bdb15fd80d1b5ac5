"""The style, colours and labels of figures, and how a notebook shows its results."""
