PYTHON ?= python3
KUBERNETES_VERSION ?= 1.34.3
export KUBERNETES_VERSION
SNAPSHOT ?= examples/cluster.yaml
SEEDS ?= 0:8
PYTHON_VERSION ?= 3.14
BIN := .venv/bin
OTHER_VENV := .tools/venv-$(PYTHON_VERSION)
# The tests that need no control plane, browser or image.
QUICK_TESTS := $(addprefix tests/,cli engine forecast inputs kube lifecycle mover planning reports runtime web/test_protocol.py)

.PHONY: run test test-quick lint demo bench bench-quick soak soak-cluster mutants accuracy manifests lock clean

run: .venv/.product
	$(BIN)/affinity-extender serve --snapshot $(SNAPSHOT) $(ARGS)

test: .venv/.dev
	$(BIN)/python -m tests.harness.tools
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

test-quick: $(OTHER_VENV)/.dev
	$(OTHER_VENV)/bin/pytest --numprocesses 2 $(QUICK_TESTS) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/.dev
	$(BIN)/python -m examples.demo

bench: $(OTHER_VENV)/.dev .tools/venv-3.11/.dev
	$(OTHER_VENV)/bin/python -m benchmarks $(ARGS)

bench-quick: $(OTHER_VENV)/.dev
	$(OTHER_VENV)/bin/python -m benchmarks --quick $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m tests.soak $(ARGS)

soak-cluster: .venv/.dev
	SOAK_SECONDS=600 $(BIN)/pytest -s tests/cluster/test_soak.py

mutants: .venv/.dev
	MOVER_SEEDS=0:2 $(BIN)/mutmut run $(ARGS)
	$(BIN)/mutmut results

accuracy: .venv/.dev
	FORECAST_SEEDS=$(SEEDS) $(BIN)/pytest --numprocesses 3 -rP $(ARGS) \
		$(patsubst %,tests/cluster/test_%.py,timelines forecasts drain guard cures admission)
	FORECAST_SEEDS=$(SEEDS) $(BIN)/pytest -rP $(ARGS) tests/nodes

manifests: .venv/.dev
	$(BIN)/python -m manifests.generate

lock: .venv/.dev
	$(BIN)/uv pip compile --quiet --generate-hashes --no-header --no-annotate --python-version 3.14 \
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

.tools/venv-%/.dev: setup.cfg | .venv/.dev
	"$$($(BIN)/python -c 'from tests.harness import tools; print(tools.python("$*"))')" -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable '.[dev]'
	@touch $@
