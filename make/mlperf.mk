# MLPerf Tiny's reference models against LiteRT. See docs/litert.md.

MLPERF_TINY ?=
MLPERF_MODELS := pretrainedResnet_quant kws_ref_model vww_96_int8 ad01_int8

.PHONY: mlperf mlperf-models bench-mlperf bench-zoo

mlperf-models:
	@for name in $(MLPERF_MODELS); do find -L "$(MLPERF_TINY)" -name $$name.tflite 2>/dev/null | grep -q . || { \
	  echo "no $$name.tflite: set MLPERF_TINY to a checkout of https://github.com/mlcommons/tiny, or to a folder with its four int8 models" >&2; exit 2; }; done

mlperf: mlperf-models $(DEV_ENV) ## MLPerf Tiny's four models against LiteRT, on golden and the RTL (needs MLPERF_TINY and BITVGG_DATA)
	@test -d "$(BITVGG_DATA)/cifar10" || { echo "set BITVGG_DATA to a folder that holds cifar10/; bitvgg download fetches it" >&2; exit 2; }
	MLPERF_TINY="$(MLPERF_TINY)" $(PYTHON) -m pytest -n $(JOBS) -m slow tests/regress/test_mlperf.py

# The models of those names, somewhere under that folder.
define bench_models
@for name in $(1); do echo; echo $$name; \
  file="$$(find -L "$(2)" -name $$name.tflite | sort | head -n 1)"; \
  test -n "$$file" || { echo "no $$name.tflite under $(2)" >&2; exit 2; }; \
  $(BITVGG) import "$$file" -o build/bench/$$name.bvgg && \
  $(BITVGG) info build/bench/$$name.bvgg --config $(CONFIG) --plot build/bench/$$name.png && \
  $(BITVGG) bench build/bench/$$name.bvgg --config $(CONFIG) -n 2 || exit; done
endef

bench-mlperf: mlperf-models $(DEV_ENV) ## Their simulated cycles and share of the array's peak; part of bench if MLPERF_TINY is set
	$(call bench_models,$(MLPERF_MODELS),$(MLPERF_TINY))

bench-zoo: $(DEV_ENV) ## The same for the other int8 networks of docs/performance.md; part of bench if ZOO is set
	$(call bench_models,micro_speech keywords_on_off fomo_face mobilenet_v2_224,$(ZOO))

ifneq ($(BACKEND),pynq)
bench: $(if $(MLPERF_TINY),bench-mlperf) $(if $(ZOO),bench-zoo)
endif
