repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: make lint
        language: system
        pass_filenames: false
        types_or: [python, pyi, jupyter]
      - id: rerun
        name: notebooks were rerun after their last edit
        entry: make test ONLY="-n 0 tests/tools/test_notebooks.py -k last_edit"
        language: system
        pass_filenames: false
        types: [jupyter]
