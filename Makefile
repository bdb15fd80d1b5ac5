PYTHON ?= python3

# Inside the conda environment of environment.yml, use that. Otherwise set up .venv.
ifeq ($(notdir $(CONDA_PREFIX)),policy-compression)
BIN := $(CONDA_PREFIX)/bin
READY :=
else
BIN := .venv/bin
READY := .venv/ready
endif

.PHONY: book test lab lint data reproduce bench pdf

book: $(READY)
	$(BIN)/python -m tools.build $(if $(STRICT),--strict)

test: $(READY)
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadgroup $(ONLY)

# Notebooks run in their own folder, so a relative PCUTILS_DATA is made absolute first.
lab: $(READY)
	if [ -d "$$PCUTILS_DATA" ]; then export PCUTILS_DATA="$$(cd "$$PCUTILS_DATA" && pwd)"; fi; \
	$(BIN)/jupyter lab notebooks $(if $(filter 0,$(shell id -u)),--allow-root)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

data: $(READY)
	$(BIN)/python -m tools.build --data-only

reproduce: $(READY)
	$(BIN)/python -m tools.reproduce $(JOBS)

bench: $(READY)
	for script in tests/benchmarks/bench_*.py; do \
		OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONPATH=. $(BIN)/python $$script || exit 1; \
	done

pdf: book
	$(BIN)/python -m tools.pdf

.venv/ready: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --requirement requirements.txt --editable .
	touch $@
