PYTHON ?= python3
BIN := .venv/bin
MINUTES ?= 5
WHICH ?= not slow
DEMO := runs/demo

.PHONY: demo test test-all bench gpu

demo: .venv/installed
	$(BIN)/bellmark train dqn PongNoFrameskip-v4 --minutes $(MINUTES) --out $(DEMO)
	$(BIN)/bellmark eval $(DEMO)
	@$(BIN)/bellmark plot $(DEMO)
	@$(BIN)/bellmark watch $(DEMO) --out $(DEMO)/clip.mp4

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "$(WHICH)"

test-all:
	$(MAKE) test WHICH=

bench: .venv/installed .venv-peers/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[box2d,mujoco]'
	$(BIN)/python -m benchmarks $(SUITES)

gpu: .venv/installed
	$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "There is no CUDA device.")'
	$(BIN)/pip install --quiet -c constraints.txt -e '.[mujoco]'
	$(BIN)/pytest -n 4 -m gpu
	$(BIN)/python -m benchmarks cuda_pong cuda_rates

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -c constraints.txt -e '.[dev]'
	touch $@

.venv-peers/installed: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -c constraints.txt -r benchmarks/peers/requirements.txt
	touch $@
