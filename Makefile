PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test setup

demo: setup
	rm -rf demo/data demo/well
	$(BIN)/lithoseg simulate core --out demo/data --seed 22 --setting air
	$(BIN)/lithoseg core demo/data --out demo
	@$(BIN)/lithoseg evaluate demo/core_22_000_seg.nii.gz demo/data/labels/core_22_000.nii.gz > demo/scores.json
	$(BIN)/lithoseg simulate log --out demo/well --seed 20 --look optical --rows 700 --columns 360
	$(BIN)/lithoseg log demo/well --out demo --diameter_mm 311.2 --top_m 1500 --step_m 0.005181 --inclination_deg 0
	@echo "Core: open demo/core_22_000_report.html. Scores against the simulator's truth are in demo/scores.json."
	@echo "Well: open demo/log_20_000_report.html. Its dips are in demo/log_20_000_picks.csv."

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	$(BIN)/python -m custom_nets.analysis.voids
	touch $@
