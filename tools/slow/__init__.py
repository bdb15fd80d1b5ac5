"""The slow jobs behind ``data/results``: each module with a ``main()`` is one job."""
