PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --constraints constraints.txt
MINUTES ?= 5
WHICH ?= not slow
DEMO := runs/demo
NO_BROWSER := The studio\'s tests need Chromium. Install it, as with: apt-get install chromium

# Without its cached bytecode, PyTorch takes several times as long to import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: studio demo test test-all lint pytest browser docs figures bench gpu

studio: .venv/installed
	$(BIN)/bellmark studio

demo: .venv/installed
	$(BIN)/bellmark train dqn PongNoFrameskip-v4 --minutes $(MINUTES) --out $(DEMO)
	$(BIN)/bellmark eval $(DEMO)
	@$(BIN)/bellmark plot $(DEMO)
	@$(BIN)/bellmark watch $(DEMO) --out $(DEMO)/clip.mp4

# A cold mypy would otherwise leave a core idle for a minute.
test: .venv/installed browser
	$(MAKE) --jobs 2 lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "$(WHICH)"

test-all:
	$(MAKE) test WHICH=

browser: .venv/installed
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install --only-shell chromium || { echo $(NO_BROWSER); exit 1; }

docs: .venv/installed
	$(BIN)/mkdocs build

figures: .venv/installed
	cd docs/course && for script in ../../examples/*.py; do ../../$(BIN)/python $$script || exit; done

bench: .venv/installed .venv-peers/installed browser
	$(INSTALL) --python .venv -e '.[box2d,mujoco]'
	$(BIN)/python -m benchmarks $(SUITES)

gpu: .venv/installed
	$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "There is no CUDA device.")'
	$(INSTALL) --python .venv -e '.[mujoco]'
	$(BIN)/pytest -n 4 -m gpu
	$(BIN)/python -m benchmarks cuda_pong cuda_rates

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(INSTALL) --python .venv -e '.[dev]'
	touch $@

.venv-peers/installed: benchmarks/peers/requirements.txt constraints.txt | .venv/installed
	$(PYTHON) -m venv .venv-peers
	$(INSTALL) --python .venv-peers --excludes benchmarks/peers/excluded.txt -r benchmarks/peers/requirements.txt
	touch $@
