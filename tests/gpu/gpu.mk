# `make gpu-check` and `make gpu-bench`. Each builds a program that needs nothing of this tree, and runs it. Without a
# GPU the program says so and ends with 77, which is no failure here: it is meant to be copied to a machine with one.

GPU := $(BUILD)/gpu
GPU_TILES ?= -D BM=128 -D BN=128 -D BK=64
GPU_RECORD := $(BUILD)/tests/gpu_record
GPU_MOCK := $(GPU)/mock/libcuda.so.1
GPU_INSTALLATION = $(TILEC) $(RUNTIME_FILES) $(CUDA_FILES)

.PHONY: gpu-check gpu-bench
gpu-check gpu-bench: %: $(GPU)/%
	@$< || { status=$$?; test $$status = 77 && echo 'It is $<.' || exit $$status; }

run-tests: $(GPU_RECORD) $(GPU_MOCK)

$(GPU_RECORD): $(call object,tests/gpu/record.c) $(BUILD)/obj/compiler.a $(RUNTIME)
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(LINK) $^ $(LIBS) -o $@

# Programs that load it are linked as a user's are, so it has no sanitizer.
$(GPU_MOCK): $(patsubst %.c,$(BUILD)/pic/%.o,$(wildcard tests/gpu/mock/*.c))
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(CC) -shared $^ -lm -o $@

$(GPU)/gpu-check: $(GPU_RECORD) $(GPU_INSTALLATION) $(wildcard tests/gpu/*.* tests/gpu/build-check dsl-examples/*.tile dsl-examples/gpu/*.tile)
	@BUILD='$(abspath $(BUILD))' CC='$(CC)' tests/gpu/build-check '$(abspath $@)'

stamp.gpu_tiles = $(GPU_TILES)
$(GPU)/%.o: dsl-examples/%.tile $(TILEC) $(BUILD)/stamps/gpu_tiles
	@mkdir -p $(@D)
	$(TILEC) $< --target sm_80,sm_90a $(GPU_TILES) -o $@ --header $(GPU)/$*.h

# The headers are included so that the compiler compares them with the program's own declarations.
$(GPU)/gpu-bench: tests/gpu/bench.c tests/gpu/device.c $(GPU)/matmul.o $(GPU)/matmul_2of4.o $(GPU_INSTALLATION)
	$(CC) $(LANGUAGE) $(CFLAGS) -include $(GPU)/matmul.h -include $(GPU)/matmul_2of4.h \
	  $(filter %.c %.o,$^) -L$(BUILD)/lib -ltile_cuda -ldl -lpthread -lm -o $@
