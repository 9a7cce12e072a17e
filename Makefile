PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CPU_TORCH := https://download.pytorch.org/whl/cpu
TORCH := torch==2.13.0
PYTEST := $(BIN)/pytest -q -n 2 --durations 15

# The tests' environment is installed without byte code, so Python must be free to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint test-shared test-open-clip test-exports test-browsers reference chromium system-chromium

demo: $(VENV)/installed
	$(BIN)/ratta demo

test: $(VENV)/installed-dev chromium
	$(PYTEST)

test-slow: $(VENV)/installed-dev chromium
	$(PYTEST) -m slow --timeout 1200

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-shared: $(VENV)/installed-dev
	$(BIN)/pytest -q -m shared

# open_clip needs a torchvision that matches torch, so it has an environment of its own.
test-open-clip:
	$(PYTHON) -m venv .venv-open-clip
	.venv-open-clip/bin/pip install -q -e ".[open-clip,serve,dev]"
	.venv-open-clip/bin/pytest -q -m open_clip tests/encoders/test_open_clip.py

# FiftyOne and Label Studio's SDK are heavy, so they have an environment of their own. Needs mongod and exiftool.
EXPORTS_VENV ?= .venv-exports
test-exports: $(VENV)/installed-dev
	$(PYTHON) -m venv $(EXPORTS_VENV)
	$(BIN)/uv pip install -q --python $(EXPORTS_VENV) fiftyone label-studio-sdk \
	    || $(EXPORTS_VENV)/bin/pip install -q fiftyone label-studio-sdk
	EXPORT_TOOLS_PYTHON=$(abspath $(EXPORTS_VENV))/bin/python \
	    $(BIN)/pytest -q -m export_tools tests/project/exports/test_other_tools.py

# Needs firefox, geckodriver, WebKitWebDriver and xvfb-run on the PATH. It downloads none of them.
test-browsers: $(VENV)/installed-dev
	$(BIN)/pytest -q -m browsers tests/server/test_browsers.py

reference: $(VENV)/installed
	$(BIN)/python docs/make_reference.py > docs/commands.md

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# With no NVIDIA driver, PyTorch's CPU build saves gigabytes. Where its index is out of reach, pip's own serves.
define install_torch
command -v nvidia-smi > /dev/null \
    || $(BIN)/pip install -q $(1) --no-deps --retries 0 --timeout 10 --index-url $(CPU_TORCH) $(TORCH) 2> /dev/null \
    || true
$(BIN)/pip install -q $(1) --no-deps $(TORCH)
endef

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(call install_torch)
	$(BIN)/pip install -q $(TORCH) -e .
	touch $@

# uv takes a fraction of pip's time, but does not read pip's settings, so pip steps in behind a mirror.
$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(call install_torch,--no-compile)
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q --python $(VENV) $(TORCH) -e ".[all,dev]" \
	    || $(BIN)/pip install -q --no-compile $(TORCH) -e ".[all,dev]"
	touch $@ $(VENV)/installed

chromium: $(VENV)/installed-dev system-chromium
	command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium

# Apart from `chromium`, so that `make -j` fetches it while the environment is being made.
system-chromium:
	command -v chromium || command -v chromium-browser \
	    || ([ "$$(id -u)" = 0 ] && apt-get update -qq \
	        && apt-get install -y -qq --no-install-recommends chromium > /dev/null) \
	    || true
