PYTHON ?= python3
WORKERS ?= 2
MOTO_VERSION := 5.2.7
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet

.PHONY: run test lint format browser catalog
.NOTPARALLEL:

# Open the dashboard. ARGS go to `dryfit serve`: make run ARGS="k8s/ --port 8600"
run: .venv/.installed
	$(BIN)/dryfit serve $(ARGS)

test: lint browser
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

browser:
	@command -v chromium >/dev/null || { \
		command -v apt-get >/dev/null || { echo "The browser tests need chromium on PATH." >&2; exit 1; }; \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium; }

# Rebuild data/*.parquet. moto is only read, so it stays out of the environment.
catalog: .venv/.installed
	$(PIP) install --no-deps --no-compile --upgrade --target build/moto moto==$(MOTO_VERSION)
	$(BIN)/python data/build_catalog.py build/moto/moto

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "dryfit needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing dryfit and its dependencies into .venv"
	$(PIP) install --editable .
	@touch $@

.venv/.installed-dev: requirements-dev.txt .venv/.installed
	$(PIP) install --requirement requirements-dev.txt
	@touch $@
