# `make help` lists the targets. Each installs what it needs into the checkout.

HOST_PYTHON ?= python3
MODEL ?= cifar10-v2
CONFIG ?= $(if $(ON_ECP5)$(filter soc-sim,$(BACKEND)),tiny,full)
BOARD ?= pynq-z2
DATA ?=
IMAGES ?= 4
BACKEND ?= cocotb
JOBS ?= auto

VENV := .venv
PYTHON := $(VENV)/bin/python
BITVGG := $(VENV)/bin/bitvgg
SIM_ENV := $(VENV)/.sim-installed
DEV_ENV := $(VENV)/.dev-installed
NUMPY_TYPES := $(VENV)/numpy-types
# Compiling every module of PyTorch and SciPy in advance would take most of the time.
INSTALL := $(PYTHON) -m pip install --quiet --no-compile --constraint constraints.txt --editable

.DEFAULT_GOAL := help
.PHONY: help sim test lint hls synth bench regress test-install

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

sim: $(if $(filter soc-sim,$(BACKEND)),$(VENV)/.ecp5-installed,$(SIM_ENV)) ## Compare every layer of MODEL on the RTL with the golden model; DATA=folder for your images
	@$(BITVGG) vectors "$(MODEL)" $(if $(DATA),--data "$(DATA)") -n $(IMAGES) -o build/sim.bvec
	@$(BITVGG) validate "$(MODEL)" build/sim.bvec --backend $(BACKEND) --config "$(CONFIG)"

# The install compiles nothing, so without a bytecode cache every process of a test would compile its libraries.
test: export PYTHONDONTWRITEBYTECODE :=
test: lint ## Run the linters and the test suite
	$(PYTHON) -m pytest -n $(JOBS) --dist worksteal -rfEs

lint: $(DEV_ENV) $(NUMPY_TYPES) ## ruff, the order of imports, mypy, Verilator's lint, and a check that rtl/generated is current
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(VENV)/bin/lint-imports --no-cache --no-logo
	PYTHONPATH=$(NUMPY_TYPES) $(PYTHON) -m mypy
	$(PYTHON) -m bitvgg_flow.lint
	$(PYTHON) -m bitvgg_hls.build rtl/generated --check

hls: $(VENV)/.hls-installed ## Regenerate rtl/generated from the DSLX
	$(PYTHON) -m bitvgg_hls.build rtl/generated

synth: $(SIM_ENV) ## Estimate the area and logic delay of CONFIG with Yosys, against BOARD's budget
	$(BITVGG) synth --config "$(CONFIG)" --board "$(BOARD)"

bench: $(if $(filter pynq,$(BACKEND)),,$(DEV_ENV)) ## Measure cycles, simulator and golden speed, and area; BACKEND=pynq on a board
ifeq ($(BACKEND),pynq)
	bitvgg bench "$(MODEL)" --backend pynq
else
	$(BITVGG) info "$(MODEL)" --plot build/cycles.png
	$(BITVGG) bench "$(MODEL)" --config full --against-qonnx
	$(BITVGG) bench "$(MODEL)" --config compact
	$(BITVGG) synth --config full
	$(BITVGG) synth --config compact
endif

regress: $(DEV_ENV) regress-random ## Random networks, then all CIFAR-10 test images on the RTL (needs BITVGG_DATA)
	@test -d "$(BITVGG_DATA)/cifar10" || { echo "set BITVGG_DATA to a folder that holds cifar10/" >&2; exit 2; }
	$(PYTHON) -m pytest -n $(JOBS) -m "" tests/regress/test_cifar10.py

test-install: $(DEV_ENV) ## Install from a wheel and from a git URL into new environments, and simulate there
	$(PYTHON) -m pytest -m slow tests/install

$(PYTHON):
	$(HOST_PYTHON) -m venv $(VENV)

$(VENV)/.%-installed: pyproject.toml constraints.txt | $(PYTHON)
	@echo "Installing the $* environment into $(VENV)"
	@$(INSTALL) ".[$*]"
	@touch $@

# Python 3.13 runs NumPy 2, whose annotations differ. mypy reads NumPy 1's, for one verdict on every Python.
$(NUMPY_TYPES): | $(PYTHON)
	@$(PYTHON) -m pip install --quiet --no-compile --no-warn-conflicts \
	  --only-binary :all: --python-version 3.12 --target $@ numpy==1.26.4

.PRECIOUS: $(VENV)/.%-installed

include $(wildcard make/*.mk)
