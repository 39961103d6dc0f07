PYTHON ?= python3
BIN := .venv/bin
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno
PAGE := --config config/deno.json app/api/page/static/*.js app/api/page/static/*/*.js

.PHONY: run test quick deploy-check lint format models

run: .venv/installed
	@exec $(BIN)/saidwhen up --demo

test: lint
	$(BIN)/python -m compileall -q app  # Hundreds of processes import it, and may not be allowed to cache it themselves.
	$(BIN)/pytest --numprocesses 2 --dist loadfile

quick: lint
	$(BIN)/pytest tests/unit tests/property

deploy-check: .venv/installed-dev
	$(BIN)/pytest tests/deployment/check_chart.py tests/deployment/check_image.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DENO) lint $(PAGE)
	$(DENO) fmt --check $(PAGE)
	$(DENO) check --no-remote --no-npm $(PAGE)

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(DENO) fmt $(PAGE)

models: .venv/installed-dev
	$(BIN)/python scripts/generate_models.py > app/models/messages.py
	$(BIN)/python scripts/record_schemas.py
	$(BIN)/python scripts/generate_deployment.py
	$(BIN)/python scripts/generate_page_types.py > app/api/page/static/answers.d.ts

$(BIN)/pip:
	@[ "$$(uname -sm)" != 'Darwin x86_64' ] || { echo 'saidwhen cannot run on an Intel Mac: ONNX Runtime has no build for it.'; exit 1; }
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "saidwhen needs Python 3.11 to 3.14: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[screen]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev,screen]'
	@touch $@ .venv/installed
