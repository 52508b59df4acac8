# The overlay and the folder for the board. See docs/hardware.md, docs/board.md and docs/ecp5.md.

VIVADO ?= vivado
CLOCK_MHZ ?= default
OVERLAY ?= build/overlay

.PHONY: has-vivado bitstream overlay bundle test-ecp5 test-board bench-arm

# Whether BOARD, as a name or as a file, is an ECP5 board.
ON_ECP5 := $(shell grep -ls litex_target "$(BOARD)" "sw/bitvgg_target/boards/ecp5/$$(echo "$(BOARD)" | tr A-Z a-z).toml")

bitstream: $(if $(ON_ECP5),$(VENV)/.ecp5-installed,overlay) ## Build CONFIG for BOARD: with Vivado, then gather build/board; or with open tools for BOARD=ulx3s-85f
ifeq ($(ON_ECP5),)
	@$(MAKE) --no-print-directory bundle
else
	@$(BITVGG) bitstream --board "$(BOARD)" --config "$(CONFIG)" \
		$(if $(filter default,$(CLOCK_MHZ)),,--clock-mhz "$(CLOCK_MHZ)") -o "$(OVERLAY)"
endif

has-vivado:
	$(if $(shell command -v "$(VIVADO)"),,$(error Vivado 2022.1 or 2024.1 is needed: source its settings64.sh, or set VIVADO. BOARD=ulx3s-85f needs none))

overlay: has-vivado $(SIM_ENV)
	@$(BITVGG) rtl --config "$(CONFIG)" --board "$(BOARD)" -o "$(OVERLAY)/ip"
	"$(VIVADO)" -mode batch -notrace -nojournal -log "$(OVERLAY)/vivado.log" \
		-source "$(OVERLAY)/ip/vivado/build.tcl" -tclargs "$(OVERLAY)/ip" "$(CLOCK_MHZ)" "$(OVERLAY)"

bundle: $(SIM_ENV) ## Gather build/board: the overlay, a wheel, MODEL, the vectors of `make sim`, and a notebook
	@$(BITVGG) vectors "$(MODEL)" $(if $(DATA),--data "$(DATA)") -n $(IMAGES) -o build/sim.bvec
	@$(BITVGG) bundle "$(MODEL)" build/sim.bvec --config "$(CONFIG)" --bitstream "$(OVERLAY)/bitvgg.bit" -o build/board

test-ecp5: $(DEV_ENV) ## The slow tests of the ECP5 system: cifar10-v2 on soc-sim, and `serve` on a port
	$(PYTHON) -m pytest -m slow tests/ecp5

test-board: $(DEV_ENV) ## Run the board's code on pynq 3.0.1, Python 3.10, NumPy 1.21, and 32-bit ARM (needs Debian's apt)
	$(PYTHON) -m pytest -v -m slow tests/board

bench-arm: $(DEV_ENV) ## Count the driver's ARM instructions for MODEL under qemu, and estimate a board's times
	PYTHONPATH=tests $(PYTHON) tests/board/arm_cost.py "$(MODEL)"
