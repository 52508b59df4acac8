# The sign-off gates. docs/verification.md says what each one shows.

VERIFY := $(PYTHON) -m bitvgg_sim.signoff
VERIFY_JOBS := $(if $(filter auto,$(JOBS)),,--jobs $(JOBS))
SEED ?= 0

.PHONY: regress-random regress-sizes replay record-costs coverage mutate formal icarus netlist full-size signoff

regress-random: $(SIM_ENV) ## 2,000 random graphs, from SEED on: 1,648 on tiny, and 176 each on compact and full
	$(VERIFY) random --config tiny --first $(SEED) --count 1648 $(VERIFY_JOBS)
	$(VERIFY) random --config compact --first $$(($(SEED) + 1648)) --count 176 $(VERIFY_JOBS)
	$(VERIFY) random --config full --first $$(($(SEED) + 1824)) --count 176 $(VERIFY_JOBS)

regress-sizes: $(DEV_ENV) ## Random networks on engines of random legal sizes, and of the extreme ones
	$(PYTHON) -m pytest -n $(JOBS) -m slow tests/rtl/test_sizes.py

replay: $(SIM_ENV) ## Run the random graph SEED again on CONFIG, and save its model and vectors
	$(VERIFY) replay $(SEED) --config "$(CONFIG)"

record-costs: $(DEV_ENV) ## Record the cycles and bytes that the compiler's tests hold its programs to
	PYTHONPATH=tests $(PYTHON) -m support.plan_costs

coverage: $(SIM_ENV) ## Line, toggle and functional coverage of the quick suite, against their gates
	$(VERIFY) coverage

mutate: $(DEV_ENV) ## Plant 320 faults in the RTL and the compiler, picked by SEED; MUTANTS=N runs only the first N
	$(VERIFY) mutate --seed $(SEED) --compiler-tests tests/sw/compiler $(if $(MUTANTS),--count $(MUTANTS)) $(VERIFY_JOBS)

formal: $(DEV_ENV) ## Prove the lanes' arithmetic, the addressing, the RAMs and the AXI shell with Yosys
	$(VERIFY) formal

icarus: $(SIM_ENV) ## Run vectors in four-state simulation, and check that no X reaches an output
	$(VERIFY) icarus

netlist: $(SIM_ENV) ## Run vectors on the netlists that Yosys maps for the 7 series and for the ECP5
	$(VERIFY) netlist

full-size: $(DEV_ENV) ## The cocotb benches on full, and the area and delay of full and compact against their budgets
	$(PYTHON) -m pytest -n $(JOBS) -m signoff

signoff: regress-random coverage mutate formal icarus netlist full-size ## All the sign-off gates
