PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test setup

demo: setup
	rm -rf demo/data
	$(BIN)/lithoseg simulate core --out demo/data --seed 22 --setting air
	$(BIN)/lithoseg core demo/data --out demo
	@$(BIN)/lithoseg evaluate demo/core_22_000_seg.nii.gz demo/data/labels/core_22_000.nii.gz > demo/scores.json
	@echo "Open demo/core_22_000_preview.png. Scores against the simulator's truth are in demo/scores.json."

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@
