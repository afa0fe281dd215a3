PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/farzoo train jujube-farnet
	@echo
	@echo "Next, try:"
	@echo "  source $(BIN)/activate"
	@echo "  farzoo list                                    # every recipe and part"
	@echo "  farzoo check YOUR_DATA                         # a labels file, or class folders"
	@echo "  farzoo train fast --data YOUR_DATA"
	@echo "  farzoo predict fast YOUR_PHOTOS --out predictions.csv"

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[all,dev]"
	touch $@
