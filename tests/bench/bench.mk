# `make bench`. Each NAME_bench.c is one family of workloads and one program; docs/benchmarks.md has the
# method and the variables. A family's kernels and libraries are named here, or in a NAME.mk of its own.

ALL_FAMILIES := machine gemm int8 bf16 fused quantized datatypes two_of_four csr
ALL_FAMILIES += $(filter-out $(ALL_FAMILIES),$(patsubst tests/bench/%_bench.c,%,$(wildcard tests/bench/*_bench.c)))
FAMILIES ?= $(ALL_FAMILIES) minilm
PEERS ?= $(BUILD)/peers
BLIS ?= $(PEERS)-blis
TORCH ?= $(BUILD)/peers-torch
MKL ?= $(BUILD)/peers-mkl
GGML ?= $(BUILD)/peers-ggml
SPEED_PAGE ?= docs/speed.md

BENCH := $(BUILD)/bench
BENCH_SHARED := $(patsubst %,$(BENCH)/%.o,main case measure results program onednn torch)
BENCH_FLAGS = $(EXAMPLE_FLAGS) -D_GNU_SOURCE -isystem $(PEERS)/include \
  -DTORCH_PYTHON='"$(abspath $(TORCH))/bin/python"' -DTORCH_SCRIPT='"$(CURDIR)/tests/bench/torch_peer.py"' \
  -DBENCH_DIRECTORY='"$(abspath $(BENCH))"' -DMKL_DIRECTORY='"$(abspath $(MKL))/lib"' \
  -DSOURCE_DIR='"$(CURDIR)"' -DTILEC='"$(abspath $(TILEC))"' -DTILEFLAGS='"$(TILEFLAGS)"'
BENCH_LIBS = $(EXAMPLE_LIBS) -L$(PEERS)/lib -Wl,-rpath,$(abspath $(PEERS))/lib -ldnnl -lopenblas -lgomp

kernels = $(patsubst %,$(EXAMPLES)/%.o,$1)
$(BENCH)/gemm $(BENCH)/gemm_bench.o $(BENCH)/bf16 $(BENCH)/bf16_bench.o: $(call kernels,matmul)
$(BENCH)/int8 $(BENCH)/int8_bench.o: $(call kernels,matmul_u8i8)
$(BENCH)/gemm $(BENCH)/int8 $(BENCH)/bf16: $(patsubst %,$(BENCH)/%.o,product peak mkl tuned)
$(BENCH)/gemm $(BENCH)/int8 $(BENCH)/bf16: private BENCH_LIBS += '-Wl,--export-dynamic-symbol=tile_rt_*'
$(BENCH)/mkl.o: $(MKL)/include/mkl_spblas.h
$(BENCH)/mkl.o: private BENCH_FLAGS += -isystem $(MKL)/include

# BLIS has the BLAS names too, so it comes after OpenBLAS. A shared LIBXSMM would load a second OpenBLAS.
$(BENCH)/gemm: $(BENCH)/blis.o $(BENCH)/xsmm.o
$(BENCH)/gemm: private BENCH_LIBS += $(BLIS)/lib/libxsmm.a -lopenblas -lm \
  -L$(BLIS)/lib -Wl,-rpath,$(abspath $(BLIS))/lib -lblis
$(BENCH)/blis.o $(BENCH)/xsmm.o: $(BLIS)/include/libxsmm.h
$(BENCH)/blis.o $(BENCH)/xsmm.o: private BENCH_FLAGS += -isystem $(BLIS)/include

$(BENCH)/overheads $(BENCH)/overheads_bench.o: $(call kernels,matmul overheads)
$(BENCH)/compile_bench.o: $(TILEC)
$(BENCH)/machine: $(BENCH)/peak.o
$(BENCH)/two_of_four $(BENCH)/two_of_four_bench.o: $(call kernels,matmul_2of4_packed dense_weights)
$(BENCH)/fused $(BENCH)/fused_bench.o: $(call kernels,softmax layer_norm attention conv2d linear)

$(BENCH)/quantized $(BENCH)/quantized_bench.o: $(call kernels,ggml_blocks)
$(BENCH)/quantized_bench.o: $(GGML)/include/ggml.h
$(BENCH)/quantized_bench.o: private BENCH_FLAGS += -isystem $(GGML)/include
$(BENCH)/quantized: private BENCH_LIBS += -L$(GGML)/lib -Wl,-rpath,$(abspath $(GGML))/lib -lggml-cpu -lggml-base

$(BENCH)/datatypes $(BENCH)/datatypes_bench.o: $(call kernels,matmul matmul_fp8 posit)
$(BENCH)/datatypes: $(BENCH)/posit_library.o
$(EXAMPLES)/posit.o $(EXAMPLES)/posit.h: dsl-examples/posit.yaml
$(BENCH)/posit_library.o: dsl-examples/posit.c
	@mkdir -p $(@D)
	@$(CC) -O2 -march=native -c $< -o $@

# This family links MKL. It takes its threads from the other peers' OpenMP.
$(BENCH)/csr_bench.o: $(SPARSE_FILES) $(MKL)/include/mkl_spblas.h
$(BENCH)/csr_bench.o: private BENCH_FLAGS += -isystem $(MKL)/include
$(BENCH)/csr: $(BUILD)/lib/libtile_sparse.a
$(BENCH)/csr: private BENCH_LIBS += -L$(MKL)/lib -Wl,-rpath,$(abspath $(MKL))/lib \
  -Wl,--no-as-needed -lmkl_intel_lp64 -lmkl_gnu_thread -lmkl_core -lgomp -ldl

.PHONY: bench run-bench publish-bench tidy-bench
bench:
	@scripts/install-packages build
	@$(MAKE) $(PARALLEL) run-bench

# Only a family that ran whole saves its results, and only this run's are published.
publish = python3 -B tests/bench/publish.py '$(SPEED_PAGE)'
run-bench: $(BENCH)/machine $(FAMILIES:%=$(BENCH)/%) $(if $(filter fused,$(FAMILIES)),$(TORCH)/bin/python)
	@touch $(BENCH)/started
	@$(BENCH)/machine
	@echo 'tilec flags: $(or $(TILEFLAGS),none)'
	@status=0; for family in $(filter-out machine,$(FAMILIES)); do \
	  $(BENCH)/$$family $(if $(TUNE),--tune $(TUNE)) $(ARGS) || status=1; done; \
	saved=$$(find $(FAMILIES:%=$(BENCH)/%.tsv) -newer $(BENCH)/started 2>/dev/null); \
	if [ -n "$$saved" ] && [ -n '$(SPEED_PAGE)' ]; then $(publish) $$saved || status=1; fi; exit $$status

publish-bench:
	@$(publish) $(wildcard $(FAMILIES:%=$(BENCH)/%.tsv))

$(PEERS)/include/dnnl.h:
	@scripts/install-peers $(PEERS) 'onednn=3.*=omp*' openblas libgomp

# BLIS's cblas.h would replace OpenBLAS's. LIBXSMM 2 is built only for glibc 2.38 and later.
$(BLIS)/include/libxsmm.h:
	@scripts/install-peers $(BLIS) 'blis=2.*=openmp*' 'libxsmm=1.17'

# PyTorch brings its own BLAS and OpenMP, so it has a directory and a process of its own.
$(TORCH)/bin/python:
	@scripts/install-peers $(TORCH) pytorch-cpu numpy

$(MKL)/include/mkl_spblas.h:
	@scripts/install-peers $(MKL) mkl-devel

$(GGML)/include/ggml.h:
	@scripts/install-ggml $(GGML)

stamp.peers = $(abspath $(PEERS) $(TORCH) $(MKL) $(GGML))
$(BENCH)/%.o: tests/bench/%.c $(wildcard tests/bench/*.h) $(RUNTIME_FILES) $(PEERS)/include/dnnl.h \
  $(BUILD)/stamps/peers
	@mkdir -p $(@D)
	@echo '  CC    $<'
	@$(CC) $(BENCH_FLAGS) -O2 -g -march=native -ffp-contract=fast -c $< -o $@

$(BENCH)/results.o $(BENCH)/tuned.o: $(BUILD)/stamps/tileflags

$(ALL_FAMILIES:%=$(BENCH)/%): $(BENCH)/%: $(BENCH)/%_bench.o $(BENCH_SHARED)
	@echo '  LINK  $@'
	@$(CC) $^ $(BENCH_LIBS) -o $@

# Lint needs only the headers of the two peers that are slow to install.
HEADERS := $(BUILD)/peers-headers
$(HEADERS)/include/ggml.h:
	@scripts/install-peers $(HEADERS) --no-deps mkl-include 'llama.cpp=*=cpu*'

tidy-bench: $(call kernels,matmul matmul_u8i8 softmax layer_norm attention conv2d linear ggml_blocks) runtime \
  $(call kernels,matmul_2of4_packed dense_weights matmul_fp8 posit overheads) \
  $(PEERS)/include/dnnl.h $(BLIS)/include/libxsmm.h $(SPARSE_FILES) $(HEADERS)/include/ggml.h
	@$(call run_tidy,$(wildcard tests/bench/*.c),$(BENCH_FLAGS) -isystem $(HEADERS)/include -isystem $(BLIS)/include)
