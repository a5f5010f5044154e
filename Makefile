PYTHON ?= python3
BIN := .venv/bin
WITH_TOOLS := PATH="$$PWD/$(BIN):$$PATH"
BENCHMARK_MODULES := benchmarks/harness.py benchmarks/samples.py $(wildcard benchmarks/every_tool_*.py)
BENCHMARKS := $(filter-out $(BENCHMARK_MODULES),$(sort $(wildcard benchmarks/*.py)))
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist worksteal
PINNED_INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.txt

ENGINE ?= $(if $(shell command -v podman),podman,docker)
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' src/bcaller/__init__.py)
IMAGE ?= localhost/bcaller:$(VERSION)
BUILD = $(ENGINE) build --file containers/Containerfile $(BUILD_OPTIONS) \
	$(if $(BASE),--build-arg 'BASE=$(BASE)') $(if $(PIP_CERT),--secret 'id=pip_cert$(COMMA)src=$(PIP_CERT)')
COMMA := ,

# Arguments: a profile, and the results folder.
define DEMO
mkdir -p demo
cd demo && PATH="$$PWD/../$(BIN):$$PATH" nextflow run .. -profile $(1) -resume --outdir $(2)
@echo "The calls are in $$PWD/demo/$(2)/sample1/sample1.vcf.gz"
@echo "The report is in $$PWD/demo/$(2)/report.html"
endef

.PHONY: install demo demo-all test test-thorough test-infra image image-learn bench requirements
.DELETE_ON_ERROR:

install: $(BIN)/nextflow .venv/compiled

# It installs and compiles only what the default steps need.
demo: $(BIN)/nextflow .venv/compiled-demo
	$(call DEMO,test,results)

demo-all: install
	$(call DEMO,test_germline,germline)
	$(call DEMO,test_somatic,somatic)

test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(WITH_TOOLS) $(PYTEST) -m 'not thorough'

# Rarer pipeline cases. Each starts Nextflow anew, which takes ten seconds.
test-thorough: install
	$(WITH_TOOLS) $(PYTEST) -m thorough

test-infra: install .venv/infra
	$(WITH_TOOLS) pytest tests/infra --durations 10

image:
	$(BUILD) --target core --tag '$(IMAGE)' .

image-learn:
	$(BUILD) --target learn --tag '$(IMAGE)-learn' .

bench: install
	@status=0; for benchmark in $(BENCHMARKS); do \
		echo "## $$benchmark"; $(WITH_TOOLS) python $$benchmark || status=1; \
	done; exit $$status

# Needs uv. Keeps the pins that still fit; delete requirements.txt first to take the newest.
requirements:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command 'make requirements' --output-file requirements.txt pyproject.toml

.venv/core: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "BCaller needs Python 3.11 or later; name one, as in: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PINNED_INSTALL) hatchling editables jgo
	$(PINNED_INSTALL) --no-build-isolation --editable .
	touch $@

.venv/installed: .venv/core
	$(PINNED_INSTALL) --no-build-isolation --editable '.[dev,learn]'
	touch $@

.venv/infra: .venv/installed scripts/install-infra
	scripts/install-infra
	$(PINNED_INSTALL) --no-build-isolation --editable '.[infra]'
	touch $@

$(BIN)/nextflow: scripts/install_nextflow.py scripts/nextflow-jars.txt | .venv/core
	$(BIN)/python scripts/install_nextflow.py

.venv/compiled-demo: .venv/core scripts/warm-up $(shell find src -name '*.py')
	$(BIN)/python -m compileall -q src
	$(WITH_TOOLS) scripts/warm-up demo
	touch $@

.venv/compiled: .venv/installed scripts/warm-up $(shell find src -name '*.py')
	$(BIN)/python -m compileall -q src
	$(WITH_TOOLS) scripts/warm-up
	touch $@ .venv/compiled-demo
