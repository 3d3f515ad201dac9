# Installing and packaging. $(BUILD) is laid out as an installation, and INSTALLED lists the files that
# belong to it, so installing is copying. A part adds its own with `INSTALLED += $(BUILD)/lib/NAME`.
# No installed file names the prefix: each finds the others from where it lies.

VERSION := $(shell sed -n 's/^.define TILEC_VERSION "\(.*\)"$$/\1/p' compiler/driver/*.[ch])

# FROM, TO, FILES: installs files that need no building. FROM and TO are patterns.
define install_copies
INSTALLED += $(patsubst $1,$(BUILD)/$2,$3)
$(patsubst $1,$(BUILD)/$2,$3): $(BUILD)/$2: $1
	@mkdir -p $$(@D)
	@cp $$< $$@
endef
copies = $(eval $(call install_copies,$1,$2,$(filter-out %.pyc,$(wildcard $3))))

$(call copies,packaging/cmake/%,lib/cmake/Tile/%,packaging/cmake/*.cmake)
$(call copies,packaging/make/%,include/%,packaging/make/*)
$(call copies,packaging/completion/%.bash,share/bash-completion/completions/%,packaging/completion/*.bash)
$(call copies,packaging/completion/%.zsh,share/zsh/site-functions/_%,packaging/completion/*.zsh)
$(call copies,packaging/vim/%,share/vim/vimfiles/%,packaging/vim/*/*)
$(call copies,packaging/textmate/%,share/tilec/textmate/%,packaging/textmate/*.json)
$(call copies,%,share/doc/tilec/%,README.md docs/*.* docs/*/*.* dsl-examples/*.* dsl-examples/*/*.*)

# A file NAME.in is installed as NAME, with the version filled in.
define install_templates
INSTALLED += $(patsubst packaging/$1/%.in,$(BUILD)/$2/%,$(wildcard packaging/$1/*.in))
$(BUILD)/$2/%: packaging/$1/%.in $(BUILD)/stamps/version
	@mkdir -p $$(@D)
	@sed 's/@VERSION@/$(VERSION)/' $$< > $$@
endef
stamp.version = $(VERSION)

$(eval $(call install_templates,pkgconfig,lib/pkgconfig))
$(eval $(call install_templates,cmake,lib/cmake/Tile))
$(eval $(call install_templates,textmate,share/tilec/textmate))

INSTALLED += $(BUILD)/share/man/man1/tilec.1
$(BUILD)/share/man/man1/tilec.1: packaging/man/write-page packaging/man/tilec.1 $(TILEC)
	@mkdir -p $(@D)
	@$< $(TILEC) packaging/man/tilec.1 > $@

.PHONY: install uninstall dist archive deb
all: $(INSTALLED)

# The destination travels in the environment, so that no character of it means anything to the shell.
install uninstall: export TILE_DESTINATION = $(DESTDIR)$(if $(filter ~ ~/%,$(firstword $(PREFIX))),$(HOME_PREFIX),$(PREFIX))
HOME_PREFIX = $(subst :~,$(HOME),:$(PREFIX))
installed = $(sort $(INSTALLED:$(BUILD)/%=%))

install: all
	@packaging/install $(BUILD) "$$TILE_DESTINATION" $(installed)

uninstall:
	@packaging/uninstall "$$TILE_DESTINATION" $(installed)

DIST := $(BUILD)/dist
dist: archive
	@if command -v dpkg-shlibdeps >/dev/null; then $(MAKE) $(PARALLEL) deb; \
	else echo 'No .deb was made: that needs Debian or Ubuntu, with dpkg-dev.'; fi

archive:
	@packaging/make-archive $(VERSION) $(BUILD) $(DIST)

deb: all
	@packaging/make-deb $(VERSION) $(BUILD) $(DIST) $(installed)
