# The slow tests of the importers and of training.

.PHONY: operators regress-imports regress-converters regress-pretrained regress-training bench-training

TENSORFLOW := .tools/tensorflow
TIMM := .tools/timm
PRETRAINED ?= mobilenetv3_small_100.lamb_in1k mobilenetv2_100.ra_in1k resnet18.a1_in1k

operators: $(DEV_ENV) ## Regenerate docs/operators.md from the front ends and the lowering
	$(PYTHON) make/operator_table.py

regress-imports: $(DEV_ENV) ## 114 random Brevitas graphs, ResNet-18 and MobileNet-v1 against qonnx's executor
	$(PYTHON) -m pytest -n $(JOBS) -m slow tests/sw/qonnx

regress-converters: $(DEV_ENV) build/keras/.converted ## Import what TensorFlow, PyTorch and onnxruntime really write
	KERAS_FILES=build/keras $(PYTHON) -m pytest -n $(JOBS) -m slow tests/converters

# TensorFlow needs other versions of NumPy and protobuf than qonnx does.
$(TENSORFLOW)/.installed:
	$(HOST_PYTHON) -m venv $(TENSORFLOW)
	$(TENSORFLOW)/bin/python -m pip install --quiet --no-compile tensorflow-cpu
	@touch $@

build/keras/.converted: tests/converters/keras_networks.py $(TENSORFLOW)/.installed
	rm -rf $(@D)
	$(TENSORFLOW)/bin/python $< $(@D)
	@touch $@

regress-pretrained: $(DEV_ENV) $(TIMM)/.installed ## Quantize timm's networks on PHOTOS/calibration, and judge them on PHOTOS/test
	@test -d "$(PHOTOS)/test" || { echo "set PHOTOS to a folder that holds calibration/ and test/" >&2; exit 2; }
	rm -rf build/pretrained && mkdir -p build/pretrained
	PYTHONPATH=$(TIMM) $(PYTHON) tests/sw/quantizing/pretrained.py "$(PHOTOS)" build/pretrained $(PRETRAINED)

$(TIMM)/.installed: | $(DEV_ENV)
	$(PYTHON) -m pip install --quiet --target $(TIMM) huggingface_hub
	$(PYTHON) -m pip install --quiet --target $(TIMM) --no-deps timm safetensors
	@touch $@

regress-training: $(DEV_ENV) ## Train on MNIST for two short epochs (needs BITVGG_DATA)
	@test -d "$(BITVGG_DATA)/mnist" || { echo "set BITVGG_DATA to a folder that holds mnist/" >&2; exit 2; }
	$(PYTHON) -m pytest -m slow tests/sw/training/test_train_command.py

bench-training: $(DEV_ENV) ## Training speed of cifar10's recipe on one core, at each precision and in Brevitas
	CUDA_VISIBLE_DEVICES= $(PYTHON) tests/sw/training/speed.py cifar10
