"""Each paper's own tasks and conventions, kept apart from the general theory."""
