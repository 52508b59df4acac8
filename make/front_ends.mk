# The slow tests of the importers and of training.

.PHONY: operators regress-imports regress-training bench-training

operators: $(DEV_ENV) ## Regenerate docs/operators.md from the front ends and the lowering
	$(PYTHON) make/operator_table.py

regress-imports: $(DEV_ENV) ## 114 random Brevitas graphs, ResNet-18 and MobileNet-v1 against qonnx's executor
	$(PYTHON) -m pytest -n $(JOBS) -m slow tests/sw/qonnx

regress-training: $(DEV_ENV) ## Train on MNIST for two short epochs (needs BITVGG_DATA)
	@test -d "$(BITVGG_DATA)/mnist" || { echo "set BITVGG_DATA to a folder that holds mnist/" >&2; exit 2; }
	$(PYTHON) -m pytest -m slow tests/sw/training/test_train_command.py

bench-training: $(DEV_ENV) ## Training speed of cifar10's recipe on one core, at each precision and in Brevitas
	CUDA_VISIBLE_DEVICES= $(PYTHON) tests/sw/training/speed.py cifar10
