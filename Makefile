# Each target does its own set-up. `make demo` is the place to start.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
BIN := $(VENV)/bin

# What Qt and OpenGL need on Linux: the libraries to look for, and Debian's packages that hold them.
LIBRARIES := libGL.so.1 libEGL.so.1 libGLX_mesa.so.0 libglib-2.0.so.0 libdbus-1.so.3 libfontconfig.so.1 \
	libxkbcommon-x11.so.0 libxcb-cursor.so.0 libxcb-icccm.so.4 libxcb-keysyms.so.1 libxcb-shape.so.0
PACKAGES := $(shell cat src/napari_waveseg/doctor/debian-packages.txt)

ifeq ($(shell uname),Linux)
ifeq ($(DISPLAY)$(WAYLAND_DISPLAY),)
PROGRAMS := Xvfb xvfb-run xauth
PACKAGES += xvfb xauth
SCREEN := xvfb-run -a -s "-screen 0 2400x1300x24"
else
DEMO_NEEDS := system
endif
MISSING = $(filter-out $(shell PATH="$$PATH:/sbin" ldconfig -p),$(LIBRARIES)) \
	$(foreach program,$(PROGRAMS),$(if $(shell command -v $(program)),,$(program)))
endif

.DEFAULT_GOAL := demo
.PHONY: demo test lint manual wheel bench colon system

demo: $(DEMO_NEEDS) $(VENV)/.has-qt
	$(BIN)/waveseg demo

test: system $(VENV)/.has-dev
	$(SCREEN) $(BIN)/pytest --numprocesses=$(WORKERS) $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports
	$(BIN)/npe2 validate src/napari_waveseg/napari.yaml

manual: $(VENV)/.has-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

wheel: system $(VENV)/.has-dev
	UV="$(abspath $(BIN))/uv" $(SCREEN) scripts/check_wheel.sh "$(abspath $(BIN))/python" lowest-direct pyside

bench: system $(VENV)/.has-bench
	$(SCREEN) $(BIN)/python -m benchmarks $(ARGS)

colon: $(if $(DATA),$(VENV)/.has-torch)
	$(if $(DATA),,$(error Name the folder of training data: make colon DATA=path/to/data))
	$(BIN)/python scripts/retrain_colon.py "$(DATA)"

system:
	@test -z "$(strip $(MISSING))" \
	|| { test "$$(id -u)" = 0 && apt-get update -qq \
		&& DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(PACKAGES); } \
	|| { echo "Missing: $(strip $(MISSING)). On Debian or Ubuntu, this installs all that is needed:"; \
		echo "  sudo apt-get install $(PACKAGES)"; exit 1; } >&2

# The stamp's name says which extra of pyproject.toml is installed.
$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --no-compile --editable ".[$*]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	@$(PYTHON) -m venv $(VENV) \
	|| { echo "On Debian or Ubuntu, this installs what is missing: sudo apt-get install python3-venv" >&2; exit 1; }
