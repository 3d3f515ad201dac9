# Sources and tests are found by wildcard, so adding one is adding a file. docs/building.md lists the
# targets and the variables.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
WERROR ?= -Werror
CLANG ?= clang-19
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

# Use every processor unless the command line says how many.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# ---- Flags

ifndef LLVM_CONFIG
LLVM_CONFIG := $(shell scripts/find-llvm)
endif
LLVM_ROOT := $(if $(LLVM_CONFIG),$(shell $(LLVM_CONFIG) --prefix))
NO_LLVM = $(error LLVM 19 to 22 was not found. Install llvm-19-dev or set LLVM_CONFIG)
llvm = $(if $(LLVM_ROOT),$(shell $(LLVM_CONFIG) $1),$(NO_LLVM))
LLVM_INCLUDE = -isystem $(call llvm,--includedir)
# The loader is told where the library really lies, unless it looks there anyway. On Debian, LLVM's own
# directory has only a link from the -dev package, which a .deb must not need.
LLVM_RPATH = $(filter-out /usr/lib/ /usr/lib64/ /usr/lib/%-linux-gnu/,$(sort $(dir $(realpath $(call llvm,--libfiles)))))
LLVM_LIBS = $(call llvm,--ldflags --libs --system-libs) $(LLVM_RPATH:%=-Wl,-rpath,%) \
  $(if $(filter static,$(call llvm,--shared-mode)),-lstdc++)

LANGUAGE = -std=c11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -Icompiler -Iruntime
TEST_FLAGS = -Itests -DSOURCE_DIR='"$(CURDIR)"' -DBUILD_DIR='"$(abspath $(BUILD))"'
SANITIZER = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# Code that tilec compiles in memory finds the runtime among the program's own symbols.
LINK = $(CC) $(SANITIZER) $(LDFLAGS) '-Wl,--export-dynamic-symbol=tile_*' -Wl,--as-needed
LIBS = $(LLVM_LIBS) -lyaml -lm -ldl -pthread

# ---- Files

object = $(patsubst %.c,$(BUILD)/obj/%.o,$1)
SHIPPED := $(sort $(wildcard intrinsics/*.yaml intrinsics/*.tile compiler/driver/python/*.py))
MAIN := $(call object,compiler/driver/main.c)
COMPILER := $(filter-out $(MAIN),$(call object,$(wildcard compiler/*/*.c compiler/*/*/*.c))) $(BUILD)/obj/shipped.o \
  $(call object,runtime/sparse/compress.c)
RUNTIME := $(call object,$(wildcard runtime/*.c))
LIBRARY := $(patsubst %.c,$(BUILD)/pic/%.o,$(wildcard runtime/*.c))
SUPPORT := $(call object,$(wildcard tests/support/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*_fuzz.c))
GENERATOR := $(BUILD)/tests/generator
TESTS ?= $(filter-out $(WITHOUT) $(addprefix %/,$(WITHOUT)),$(GENERATOR) $(UNIT_TESTS) $(wildcard tests/cli/*.sh))

TILEC := $(BUILD)/bin/tilec
RUNTIME_FILES := $(BUILD)/lib/libtile.a $(BUILD)/include/tile.h
SPARSE_FILES := $(BUILD)/lib/libtile_sparse.a $(BUILD)/include/tile_sparse.h
INSTALLED := $(TILEC) $(RUNTIME_FILES) $(SPARSE_FILES)

# ---- The product

.PHONY: all objects runtime clean FORCE
all: # builds $(INSTALLED); see packaging/packaging.mk
objects: $(COMPILER) $(RUNTIME)
runtime: $(RUNTIME_FILES)

clean:
	rm -rf $(BUILD)

# A stamp changes when its text does, which rebuilds what a changed flag or a removed file affects.
stamp.flags = $(CC) $(CFLAGS) $(SANITIZE)
stamp.llvm = $(LLVM_ROOT)
stamp.shipped = $(SHIPPED)
stamp.members = $(COMPILER) $(RUNTIME) $(SUPPORT)
$(BUILD)/stamps/%: FORCE
	@mkdir -p $(@D)
	@echo '$(stamp.$*)' | cmp -s - $@ || echo '$(stamp.$*)' > $@

$(BUILD)/obj/compiler/codegen/%.o: EXTRA = $(LLVM_INCLUDE)
$(BUILD)/obj/tests/%.o: EXTRA = $(TEST_FLAGS)
$(call object,$(wildcard compiler/codegen/*.c)): $(BUILD)/stamps/llvm

$(BUILD)/obj/%.o: %.c $(BUILD)/stamps/flags
	@mkdir -p $(@D)
	@echo '  CC    $<'
	@$(CC) $(LANGUAGE) $(CFLAGS) $(SANITIZER) $(EXTRA) -MMD -MP -c $< -o $@

# Users' programs link the installed runtime, so it never has a sanitizer.
$(BUILD)/pic/%.o: %.c $(BUILD)/stamps/flags
	@mkdir -p $(@D)
	@echo '  CC    $< (PIC)'
	@$(CC) $(LANGUAGE) $(CFLAGS) -fPIC $(EXTRA) -MMD -MP -c $< -o $@

$(BUILD)/obj/shipped.c: scripts/embed $(SHIPPED) $(BUILD)/stamps/shipped
	@mkdir -p $(@D)
	@scripts/embed $(SHIPPED) > $@

$(BUILD)/obj/shipped.o: $(BUILD)/obj/shipped.c compiler/tables/shipped.h $(BUILD)/stamps/flags
	@$(CC) $(LANGUAGE) $(CFLAGS) -c $< -o $@

$(BUILD)/lib/libtile.a: $(LIBRARY)
$(BUILD)/obj/compiler.a: $(COMPILER)
$(BUILD)/obj/support.a: $(SUPPORT)
$(BUILD)/%.a: $(BUILD)/stamps/members
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/include/tile.h: runtime/tile.h
	@mkdir -p $(@D)
	@cp $< $@

$(TILEC): $(MAIN) $(BUILD)/obj/compiler.a $(RUNTIME)
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(LINK) $^ $(LIBS) -o $@

# ---- Examples

.PHONY: demo run-demo
EXAMPLES := $(BUILD)/examples
# Examples are built as a user's program is, against the installed files alone.
EXAMPLE_FLAGS = -std=c11 -Wall -Wextra $(WERROR) -isystem $(EXAMPLES) -I$(BUILD)/include
EXAMPLE_LIBS = -L$(BUILD)/lib -ltile -lpthread -lm

demo:
	@scripts/install-packages build
	@$(MAKE) $(PARALLEL) run-demo

run-demo: $(EXAMPLES)/matmul_demo
	$<

stamp.tileflags = $(TILEFLAGS)
vpath %.tile dsl-examples tests/bench
$(EXAMPLES)/%.o $(EXAMPLES)/%.h: %.tile $(TILEC) $(BUILD)/stamps/tileflags
	@mkdir -p $(@D)
	$(TILEC) $< $(addprefix --table ,$(filter %.yaml,$^)) $(TILEFLAGS) -o $(EXAMPLES)/$*.o --header $(EXAMPLES)/$*.h

$(EXAMPLES)/%_demo: dsl-examples/%_demo.c $(EXAMPLES)/%.o $(RUNTIME_FILES)
	$(CC) $(EXAMPLE_FLAGS) $(CFLAGS) $< $(EXAMPLES)/$*.o $(EXAMPLE_LIBS) -o $@

$(EXAMPLES)/matrix_market: dsl-examples/matrix_market.c $(RUNTIME_FILES) $(SPARSE_FILES)
	@mkdir -p $(@D)
	$(CC) $(EXAMPLE_FLAGS) $(CFLAGS) $< -ltile_sparse $(EXAMPLE_LIBS) -o $@

# ---- Tests

.PHONY: test run-tests fuzz run-fuzzers
test:
	@scripts/install-packages build test
	@$(MAKE) $(PARALLEL) run-tests

run-tests: all $(TESTS)
	@BUILD='$(abspath $(BUILD))' CC='$(CC)' scripts/run-tests $(TESTS)

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/support.a $(BUILD)/obj/compiler.a $(RUNTIME)
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(LINK) $^ $(shell pkg-config --libs check) $(LIBS) -o $@

# The runtime's tests need none of the compiler, which keeps a ThreadSanitizer build short.
$(filter $(BUILD)/tests/runtime_%,$(UNIT_TESTS)): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o \
  $(call object,tests/support/main.c) $(RUNTIME)
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(LINK) $^ $(shell pkg-config --libs check) -lm -pthread -o $@

$(GENERATOR): $(call object,$(wildcard tests/generator/*.c)) $(BUILD)/obj/compiler.a $(RUNTIME)
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(LINK) $^ $(LIBS) -o $@

# `make parser_test` builds and runs that one program.
%_test: $(BUILD)/tests/%_test FORCE
	@$<

FUZZ_SECONDS ?= 30
fuzz:
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='-O1 -g' \
	  SANITIZE=fuzzer-no-link,address,undefined run-fuzzers

run-fuzzers: $(FUZZERS)
	@scripts/run-fuzzers $(FUZZ_SECONDS) $(FUZZERS)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/support.a $(BUILD)/obj/compiler.a $(RUNTIME)
	@mkdir -p $(@D)
	@echo '  LINK  $@'
	@$(LINK) -fsanitize=fuzzer $^ $(shell pkg-config --libs check) $(LIBS) -o $@

# ---- Format and lint

.PHONY: format check-format lint tidy tidy-demo
sources = $(sort $(shell find compiler runtime tests dsl-examples -name '$1'))
run_tidy = printf '%s\n' $1 | xargs -P $(JOBS) -I FILE $(CLANG_TIDY) --quiet FILE -- -fno-caret-diagnostics $2
TIDY ?= $(filter-out $(SPMM_SOURCES) tests/bench/% tests/datatypes/%_main.c dsl-examples/%,$(call sources,*.c))

format:
	@$(CLANG_FORMAT) -i $(call sources,*.[ch])

check-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(call sources,*.[ch])

lint: check-format tidy tidy-sparse tidy-demo
	@scripts/lint-scripts

tidy:
	@$(call run_tidy,$(TIDY),$(LANGUAGE) $(TEST_FLAGS) $(LLVM_INCLUDE))

tidy-demo: $(patsubst dsl-examples/%_demo.c,$(EXAMPLES)/%.h,$(wildcard dsl-examples/*_demo.c)) all
	@$(call run_tidy,$(wildcard dsl-examples/*.c),$(EXAMPLE_FLAGS))

# A part that needs rules of its own keeps them beside its sources.
include runtime/sparse/sparse.mk
include $(filter-out runtime/sparse/%,$(sort $(wildcard runtime/*/*.mk dsl-examples/*/*.mk tests/*/*.mk)))
include packaging/packaging.mk
-include $(shell find $(BUILD)/obj $(BUILD)/pic -name '*.d' 2>/dev/null)
