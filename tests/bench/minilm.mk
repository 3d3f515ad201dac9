# The minilm family of `make bench`: the program of dsl-examples/minilm against ONNX Runtime.

ONNX ?= $(BUILD)/peers-onnx
MINILM_DATA := $(BENCH)/minilm-data
MINILM_BENCH_FLAGS = -Idsl-examples/minilm -isystem $(ONNX)/include/onnxruntime/core/session \
  -DMINILM_WEIGHTS='"$(abspath $(MINILM))/weights.bin"' -DMINILM_DATA='"$(abspath $(MINILM_DATA))"'
ONNX_HEADER := $(ONNX)/include/onnxruntime/core/session/onnxruntime_c_api.h

$(BENCH)/minilm_bench.o: $(ONNX_HEADER) $(wildcard dsl-examples/minilm/*.h)
$(BENCH)/minilm_bench.o tidy-bench: private BENCH_FLAGS += $(MINILM_BENCH_FLAGS)
$(BENCH)/minilm: $(MINILM_LIBRARY) | $(MINILM)/weights.bin $(MINILM_DATA)/tokens.txt
$(BENCH)/minilm: private BENCH_LIBS += $(MINILM_DATA)/libonnxruntime.so.1 -Wl,-rpath,$(abspath $(MINILM_DATA))
tidy-bench: $(ONNX_HEADER)

# The library is its makers' latest build, from their Python package. That has no header.
$(ONNX_HEADER):
	@scripts/install-peers $(ONNX) --no-deps 'onnxruntime-cpp=*=*cpu*'

$(MINILM_DATA)/tokens.txt: tests/bench/minilm_peer.py $(MINILM_TOOLS)
	@mkdir -p $(@D)
	$(MINILM_PYTHON) -m pip install --quiet onnx onnxruntime sympy
	$(MINILM_PYTHON) $< $(@D)
	$(MINILM_PREPARE) $(call minilm_quote,$(MODEL)) $@ --tokenize $(@D)/sentences.txt
