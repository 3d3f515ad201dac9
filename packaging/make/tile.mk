# Rules for GNU make that compile NAME.tile to NAME.o and NAME.h, again whenever an import, a table or tilec
# changes:
#
#   include tile.mk
#   CPPFLAGS += $(TILE_CFLAGS)
#   app: app.o scale.o
#   	$(CC) $^ $(TILE_LIBS) -o $@
#   app.o: scale.h
#
# TILEFLAGS holds options for tilec. TILE_OUTPUT, if it is set before the `include`, is the directory for
# objects and headers. TILE_SPARSE_LIBS and TILE_CUDA_LIBS are TILE_LIBS with the sparse library, and with the
# runtime for GPUs.

tile_space := $(subst ,, )
tile_escape = $(subst $(tile_space),\ ,$1)
tile_quote = '$(subst ','\'',$1)'

# MAKEFILE_LIST does not mark the spaces within a path, so this file is the longest tail of it that exists.
tile_tail = $(if $(wildcard $(call tile_escape,$1)),$1,$(if $1,$(call tile_tail,$(wordlist 2,$(words $1),$1))))
tile_prefix := $(subst tile.mk//,..,$(call tile_tail,$(strip $(MAKEFILE_LIST)))//)

TILE_OUTPUT ?= .
TILEC ?= $(call tile_quote,$(tile_prefix)/bin/tilec)
TILE_CFLAGS = -I$(call tile_quote,$(tile_prefix)/include) -I$(TILE_OUTPUT)
TILE_LIBS = -L$(call tile_quote,$(tile_prefix)/lib) -ltile -lpthread -lm
TILE_SPARSE_LIBS = -ltile_sparse $(TILE_LIBS)
TILE_CUDA_LIBS = -ltile_cuda -ldl $(TILE_LIBS)

# Depfiles share one directory, so that they are found without a list of the sources. Each import also
# becomes a target, so that deleting one does not stop make.
tile_output := $(patsubst ./%,%,$(TILE_OUTPUT)/)
tile_depfile = $(call tile_quote,$(tile_output).tile-deps/$(subst $(tile_space),+,$(subst /,+,$*)).d)
$(tile_output)%.o $(tile_output)%.h: %.tile $(call tile_escape,$(tile_prefix))/bin/tilec
	@mkdir -p $(tile_output).tile-deps "$$(dirname $(call tile_quote,$@))"
	$(TILEC) $(call tile_quote,$<) $(TILEFLAGS) -o $(call tile_quote,$(tile_output)$*.o) \
	  --header $(call tile_quote,$(tile_output)$*.h) -MF $(tile_depfile)
	@sed -i -n 'p; 1d; s/ \\$$//; s/^ *//; s/%/\\%/g; s/$$/:/; H; $${x;p;}' $(tile_depfile)

tile_goal := $(.DEFAULT_GOAL)
-include $(wildcard $(tile_output).tile-deps/*.d)
.DEFAULT_GOAL := $(tile_goal)
