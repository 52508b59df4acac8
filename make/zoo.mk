# Other people's models against their own runtimes. See docs/zoo.md.

ZOO ?=
LAYERS ?=

.PHONY: zoo

zoo: $(DEV_ENV) ## Import each model in the folder ZOO, and compare it on the RTL with its own runtime
	@test -n "$(ZOO)" || { echo "set ZOO to a folder of .tflite and .onnx files" >&2; exit 2; }
	$(PYTHON) sw/experiments/zoo.py "$(ZOO)" --config $(CONFIG) $(if $(LAYERS),--layers)
