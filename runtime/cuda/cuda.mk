# libtile_cuda.a. It has the error text too, so that a program whose kernels are all for a GPU needs no libtile.a.

CUDA_FILES := $(BUILD)/lib/libtile_cuda.a $(BUILD)/include/tile_cuda.h
INSTALLED += $(CUDA_FILES)
all: $(CUDA_FILES)

$(BUILD)/lib/libtile_cuda.a: $(patsubst %.c,$(BUILD)/pic/%.o,$(wildcard runtime/cuda/*.c) runtime/error.c)

$(BUILD)/include/tile_cuda.h: runtime/cuda/tile_cuda.h
	@mkdir -p $(@D)
	@cp $< $@
