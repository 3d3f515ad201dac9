# `make minilm` fetches a sentence encoder and runs it on SENTENCES; docs/minilm.md has the variables.

MODEL ?= sentence-transformers/all-MiniLM-L6-v2
SENTENCES ?= dsl-examples/minilm/sentences.txt
MINILM_FLAGS ?= --nearest

MINILM := $(BUILD)/minilm
MINILM_PYTHON ?= $(MINILM)/python/bin/python
MINILM_PREPARE = $(MINILM_PYTHON) dsl-examples/minilm/prepare.py
MINILM_CFLAGS = $(EXAMPLE_FLAGS) -D_DEFAULT_SOURCE -isystem $(MINILM)
MINILM_LIBRARY := $(patsubst %,$(MINILM)/%.o,encoder sentences kernels)
MINILM_TOOLS := $(if $(filter $(MINILM)/%,$(MINILM_PYTHON)),$(MINILM)/python/installed)
# TEXT: as one word of the shell.
minilm_quote = '$(subst ','\'',$1)'

.PHONY: minilm run-minilm tidy-minilm
minilm:
	@scripts/install-packages build $(if $(MINILM_TOOLS),python)
	@$(MAKE) $(PARALLEL) run-minilm

run-minilm: $(MINILM)/minilm $(MINILM)/weights.bin $(MINILM_TOOLS)
	@$(MINILM_PREPARE) $(call minilm_quote,$(MODEL)) $(MINILM)/tokens.txt --tokenize $(call minilm_quote,$(SENTENCES))
	$< $(MINILM_FLAGS) $(MINILM)/weights.bin $(MINILM)/tokens.txt

$(MINILM)/%.o $(MINILM)/%.h: dsl-examples/minilm/%.tile dsl-examples/linear.tile $(TILEC) $(BUILD)/stamps/tileflags
	@mkdir -p $(@D)
	$(TILEC) $< $(TILEFLAGS) -o $(MINILM)/$*.o --header $(MINILM)/$*.h

$(MINILM)/%.o: dsl-examples/minilm/%.c $(wildcard dsl-examples/minilm/*.h) $(MINILM)/kernels.h $(RUNTIME_FILES)
	@echo '  CC    $<'
	@$(CC) $(MINILM_CFLAGS) $(CFLAGS) -c $< -o $@

$(MINILM)/minilm: $(MINILM)/main.o $(MINILM_LIBRARY)
	@echo '  LINK  $@'
	@$(CC) -s $^ $(EXAMPLE_LIBS) -o $@

$(MINILM)/python/installed:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet huggingface_hub numpy safetensors 'tokenizers==1.*'
	@touch $@

stamp.model = $(subst ',,$(MODEL))
$(MINILM)/weights.bin: dsl-examples/minilm/prepare.py $(wildcard $(MODEL)/model.safetensors) $(MINILM_TOOLS) \
  $(BUILD)/stamps/model
	@mkdir -p $(@D)
	$(MINILM_PREPARE) $(call minilm_quote,$(MODEL)) $@

run-tests: $(if $(filter %/minilm.sh,$(TESTS)),$(MINILM)/minilm)

lint: tidy-minilm
tidy-minilm: $(MINILM)/kernels.h $(RUNTIME_FILES)
	@$(call run_tidy,$(wildcard dsl-examples/minilm/*.c),$(MINILM_CFLAGS))
