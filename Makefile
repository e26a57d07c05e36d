# Each target installs its dependencies. See docs/installing.md.

VENV := .venv
BIN := $(VENV)/bin
PINS := requirements/runtime.txt requirements/dev.txt
PYTHON_VERSION := $(shell cat .python-version)

# A shell command that prints the real path of the interpreter $(1). It fails if $(1) is missing,
# is not PYTHON_VERSION, is free-threaded (TensorFlow has no such build) or cannot create a venv.
check_python = PYENV_VERSION=$(PYTHON_VERSION) "$(1)" -c 'import ensurepip, os, sys, sysconfig; \
	sysconfig.get_config_var("LDVERSION") == "$(PYTHON_VERSION)" or sys.exit(1); \
	print(os.path.realpath(sys.executable))' 2>/dev/null

# Searches every directory of PATH, because a failing pyenv shim can precede a valid interpreter.
SEARCH_PATH = IFS=:; for directory in $(BIN) $$PATH; do \
	for name in python$(PYTHON_VERSION) python3; do \
	$(call check_python,$$directory/$$name) && exit; done; done
UV_FIND = uv python find --system --managed-python $(PYTHON_VERSION) 2>/dev/null
INSTALL_WITH_UV = command -v uv >/dev/null \
	&& { $(UV_FIND) >/dev/null || uv python install --no-bin $(PYTHON_VERSION) >&2; } \
	&& $(call check_python,$$($(UV_FIND)))

ifdef PYTHON
INTERPRETER := $(shell $(call check_python,$(PYTHON)))
PYTHON_ERROR := $(PYTHON) does not qualify: pass another PYTHON, or omit it
else ifneq ($(filter-out help,$(MAKECMDGOALS)),)
INTERPRETER := $(or $(shell $(SEARCH_PATH)),$(shell $(INSTALL_WITH_UV)))
PYTHON_ERROR := none was found: install it, or install uv (`pipx install uv`) so that make \
	downloads it, or pass PYTHON=/path/to/python$(PYTHON_VERSION)
endif

NEW_VENV = $(if $(INTERPRETER),"$(INTERPRETER)" -m venv --clear,$(error \
	paired needs Python $(PYTHON_VERSION) with its venv module, and $(PYTHON_ERROR)))
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --link-mode copy

# Stamp files, written last so that an interrupted install is repeated. KEY is a checksum of the
# environment's inputs: the interpreter, the checkout's path and the pins.
KEY := $(firstword $(shell echo "$(INTERPRETER) $(CURDIR)" | cat - $(PINS) 2>/dev/null | cksum))
DEPENDENCIES := $(VENV)/.dependencies-$(KEY)
INSTALLED := $(VENV)/.installed

PINS_VENV := build/pins
COMPILE := $(PINS_VENV)/bin/uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) \
	--python $(PINS_VENV)/bin/python --no-annotate --custom-compile-command "make pins"
PYTEST := $(BIN)/pytest --quiet -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: help install demo test test-slow lint pins
.SILENT:

help:
	echo "make demo       Train PAIRED into runs/demo (ARGS= adds flags)"
	echo "make test       Run the fast tests on two cores (ARGS= goes to pytest)"
	echo "make test-slow  Run the tests that are marked slow"
	echo "make lint       Check style, formatting, types and import layers"
	echo "make install    Create $(VENV), with the command $(BIN)/paired"
	echo "make pins       Regenerate the pinned requirements (ARGS=--upgrade for newer versions)"

install: $(INSTALLED)

demo: install
	$(BIN)/paired train --root_dir=runs/demo --gin_file=demo $(ARGS)

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: install
	$(PYTEST) -m slow $(ARGS)

lint: install
	status=0; \
	$(BIN)/ruff check || status=1; \
	$(BIN)/ruff format --check || status=1; \
	$(BIN)/mypy || status=1; \
	$(BIN)/lint-imports --no-cache || status=1; \
	exit $$status

# Uses the separate PINS_VENV, so that it works even if the current pins cannot be installed.
pins:
	$(NEW_VENV) $(PINS_VENV)
	$(PINS_VENV)/bin/python $(PIP_INSTALL) uv
	$(COMPILE) pyproject.toml --output-file requirements/runtime.txt $(ARGS)
	$(COMPILE) --group dev --constraints requirements/runtime.txt \
		--output-file requirements/dev.txt $(ARGS)
	rm -rf $(PINS_VENV)
	echo "Wrote $(PINS)"

$(DEPENDENCIES):
	echo "Installing TensorFlow and the other dependencies into $(VENV). This happens once."
	$(NEW_VENV) $(VENV)
	$(BIN)/python $(PIP_INSTALL) --constraint requirements/dev.txt uv
	$(UV_INSTALL) --compile-bytecode $(addprefix --requirements ,$(PINS))
	touch $@

$(INSTALLED): $(DEPENDENCIES) pyproject.toml hatch_build.py requirements/vendored.txt
	$(UV_INSTALL) --reinstall --editable .
	touch $@
