# Lints these programs, and the Python that tilec writes. tests/cli/hosts.sh runs them.

.PHONY: lint-hosts
lint: lint-hosts

# Clang reads gcc's omp.h once an attribute that it lacks has been defined away.
OPENMP_HEADER = -idirafter $(shell gcc -print-file-name=include) '-D__malloc__(release)='

lint-hosts: $(EXAMPLES)/softmax.h all
	@$(CLANG_FORMAT) --dry-run --Werror dsl-examples/hosts/*.cpp
	@$(CLANG_TIDY) --quiet dsl-examples/hosts/openmp.c -- $(EXAMPLE_FLAGS) -fopenmp $(OPENMP_HEADER)
	@$(TILEC) dsl-examples/linear.tile -o $(EXAMPLES)/liblinear.so --python $(EXAMPLES)/linear.py
	@$(TILEC) tests/python/kernels.tile -o $(EXAMPLES)/libkernels.so --python $(EXAMPLES)/kernels.py
	@ruff check --no-cache $(EXAMPLES)/kernels.py
	@mypy --cache-dir /dev/null --strict --ignore-missing-imports $(EXAMPLES)/kernels.py $(EXAMPLES)/linear.py \
	  dsl-examples/hosts/layer.py
