PYTHON ?= python3
KUBERNETES_VERSION ?= 1.34.3
export KUBERNETES_VERSION
SEEDS ?= 0:8
BIN := .venv/bin

.PHONY: run test lint demo bench bench-quick soak soak-cluster mutants accuracy lock clean

run: .venv/.product
	$(BIN)/affinity-extender serve --snapshot examples/cluster.yaml $(ARGS)

test: .venv/.dev
	$(BIN)/python -m tests.harness.tools
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/.dev
	$(BIN)/python -m examples.demo

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

bench-quick: .venv/.dev
	$(BIN)/python -m benchmarks --quick $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m tests.soak $(ARGS)

soak-cluster: .venv/.dev
	SOAK_SECONDS=600 $(BIN)/pytest -s tests/cluster/test_soak.py

mutants: .venv/.dev
	$(BIN)/mutmut run $(ARGS)
	$(BIN)/mutmut results

accuracy: .venv/.dev
	FORECAST_SEEDS=$(SEEDS) $(BIN)/pytest --numprocesses 3 -rP $(ARGS) \
		$(patsubst %,tests/cluster/test_%.py,timelines forecasts drain cures admission)

lock: .venv/.dev
	$(BIN)/uv pip compile --quiet --generate-hashes --no-header --no-annotate --python-version 3.12 \
		--python-platform linux --output-file requirements.lock $(ARGS) setup.cfg

clean:
	rm -rf .venv .tools build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.product: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.product
