PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
ifeq ($(shell uname),Linux)
ON_XVFB := xvfb-run -a -s "-screen 0 1920x1080x24"
endif

.PHONY: run test test-live test-agents test-install bench check format dist bundle screenshot lock system

run: $(READY) system
	@# Python does not cache bytecode under PYTHONDONTWRITEBYTECODE, which doubles the launch time.
	@$(BIN)/python -m compileall -q muxdesk
	$(BIN)/muxdesk $(ARGS)

test: $(READY)
	@$(PYTHON) packaging/system_packages.py --with git
	$(BIN)/pytest -q -n auto $(ARGS)

test-live: $(READY)
	$(BIN)/pytest -v -m live tests/live $(ARGS)

test-agents: $(READY)
	$(BIN)/python -m tests.agents $(ARGS)

test-install: dist bundle
	@$(PYTHON) packaging/system_packages.py --with xvfb xdotool git
	$(ON_XVFB) $(BIN)/pytest -v -m slow tests/packaging $(ARGS)

bench: $(READY)
	@$(PYTHON) packaging/system_packages.py --with xvfb
	$(ON_XVFB) $(BIN)/python -m tests.bench $(ARGS)

dist: $(READY)
	$(BIN)/python -m build --no-isolation

bundle: $(READY) system
	$(BIN)/pip install -q --no-deps -r packaging/requirements.lock
	$(BIN)/pyinstaller --noconfirm --log-level WARN packaging/muxdesk.spec

screenshot: $(READY) system
	QT_QPA_PLATFORM=offscreen QT_SCALE_FACTOR=2 $(BIN)/python -m tests.support.screenshot docs/screenshot.png

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only -q .
	$(BIN)/ruff format -q .

lock:
	rm -rf build/lock
	$(PYTHON) -m venv build/lock
	build/lock/bin/pip install -q ".[dev]"
	head -n 1 requirements.lock > build/lock/pins
	build/lock/bin/pip freeze --exclude muxdesk | build/lock/bin/python packaging/add_markers.py >> build/lock/pins
	mv build/lock/pins requirements.lock

system:
	@$(PYTHON) packaging/system_packages.py

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) packaging/system_packages.py --with venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --no-deps -r requirements.lock
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	touch $@
