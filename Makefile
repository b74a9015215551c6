PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
CYPHER_ANALYSER := @neo4j-cypher/language-support@2.0.0-next.38

.PHONY: install demo test test-extended lint bench lock

install: .venv/.installed

demo: install
	$(BIN)/hermes-pipelines demo $(if $(PORT),--port $(PORT)) $(if $(API_PORT),--api-port $(API_PORT))

test: install
	$(BIN)/pytest --numprocesses auto --dist loadfile

test-extended: install
	$(INSTALL) --editable '.[dev,extended]'
	if command -v npm >/dev/null; then npm install --prefix .venv/cypher-lint --no-package-lock \
		--ignore-scripts --no-audit --no-fund --loglevel error $(CYPHER_ANALYSER); fi
	$(BIN)/pytest -m extended

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(INSTALL) --editable '.[dev,bench]'
	$(BIN)/python -m benchmarks

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	@touch $@
