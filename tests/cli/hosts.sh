#!/usr/bin/env bash
# The programs in dsl-examples/hosts. Each compares its results with plain loops or with NumPy.
source tests/support/cli.sh
source tests/support/python.sh

EXAMPLES=$ROOT/dsl-examples

test_cpp() {
  require_tools c++
  tilec "$EXAMPLES/linear.tile" -o linear.o --header linear.h
  c++ -std=c++17 -Wall -Wextra -Werror -I. "$EXAMPLES/hosts/layer.cpp" linear.o -L"$BUILD/lib" -ltile -lpthread
  expect_equal "$(./a.out)" '0 of 7400 outputs are wrong'
}

test_python() {
  require_numpy
  tilec "$EXAMPLES/linear.tile" --python linear.py
  PYTHONPATH=. expect_status 0 python3 "$EXAMPLES/hosts/layer.py"
  expect_text stdout 'the (37, 200) result matches NumPy'
}

# Clang's OpenMP is a package of its own, and gcc's comes with it.
test_openmp() {
  require_tools gcc
  tilec "$EXAMPLES/softmax.tile" -o softmax.o --header softmax.h
  CC=gcc link_program openmp -fopenmp "$EXAMPLES/hosts/openmp.c" softmax.o
  expect_equal "$(OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive ./openmp)" \
    "3 jobs ran on OpenMP's threads, and 0 outputs are wrong"
}

run_tests
