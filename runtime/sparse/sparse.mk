# libtile_sparse.a. tilec compiles its kernels, and links only compress.c of it, which calls none.

OBJCOPY ?= objcopy
SPARSE := $(BUILD)/sparse
SPMM_SOURCES := $(filter-out %/compress.c,$(wildcard runtime/sparse/*.c))
SPMM_PIC := $(patsubst %.c,$(BUILD)/pic/%.o,$(SPMM_SOURCES))

$(SPARSE)/%.o $(SPARSE)/%.h: runtime/sparse/%.tile $(TILEC)
	@mkdir -p $(@D)
	@echo '  TILEC $<'
	@$(TILEC) $< --target portable --prefix sparse_ -o $(SPARSE)/$*.o --header $(SPARSE)/$*.h

$(SPMM_PIC) $(call object,$(SPMM_SOURCES)): $(SPARSE)/kernels.h
$(SPMM_PIC) $(call object,$(SPMM_SOURCES)): private EXTRA = -isystem $(SPARSE)

# All but the interface becomes local, so that no name of a user's can clash with it.
$(SPARSE)/library.o: $(SPMM_PIC) $(SPARSE)/kernels.o
	@$(CC) -r -nostdlib $^ -o $@
	@$(OBJCOPY) --wildcard '--keep-global-symbol=tile_spmm*' $@

$(BUILD)/lib/libtile_sparse.a: $(SPARSE)/library.o $(BUILD)/pic/runtime/sparse/compress.o

$(BUILD)/include/tile_sparse.h: runtime/sparse/tile_sparse.h
	@mkdir -p $(@D)
	@cp $< $@

# The test links the objects, so that a sanitizer sees them.
$(BUILD)/tests/spmm_test: $(call object,$(SPMM_SOURCES)) $(SPARSE)/kernels.o

.PHONY: tidy-sparse
tidy-sparse: $(SPARSE)/kernels.h
	@$(call run_tidy,$(SPMM_SOURCES),$(LANGUAGE) -isystem $(SPARSE))
