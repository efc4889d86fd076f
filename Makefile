# Each target does its own set-up. `make demo` is the place to start.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# What Qt and OpenGL need on Linux: the libraries to look for, and Debian's packages that hold them.
LIBRARIES := libGL.so.1 libEGL.so.1 libGLX_mesa.so.0 libglib-2.0.so.0 libdbus-1.so.3 libfontconfig.so.1 \
	libxkbcommon-x11.so.0 libxcb-cursor.so.0 libxcb-icccm.so.4 libxcb-keysyms.so.1 libxcb-shape.so.0
PACKAGES := libgl1 libegl1 libglx-mesa0 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 libfontconfig1 \
	fonts-dejavu-core libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 \
	libxcb-xinerama0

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
.PHONY: demo test lint colon system

demo: $(DEMO_NEEDS) $(VENV)/.has-qt
	$(BIN)/waveseg demo

test: system $(VENV)/.has-dev
	$(SCREEN) $(BIN)/pytest $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate src/napari_waveseg/napari.yaml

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
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	@$(PYTHON) -m venv $(VENV) \
	|| { echo "On Debian or Ubuntu, this installs what is missing: sudo apt-get install python3-venv" >&2; exit 1; }
