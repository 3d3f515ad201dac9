#!/usr/bin/env bash
# Generated Python modules. tests/python has the kernels, and what is asked of their module.
source tests/support/cli.sh
source tests/support/kernels.sh
source tests/support/python.sh

test_every_kind_of_parameter() {
  require_numpy
  tilec "$ROOT/tests/python/kernels.tile" --python kernels.py --prefix p_
  PYTHONPATH=. python3 -W error "$ROOT/tests/python/module_test.py"
}

test_two_libraries_in_one_process_and_moved() {
  require_numpy
  write_kernel k
  mkdir -p tree/one tree/two/deep tree/lib
  ln -s tree/two/deep link
  tilec k.tile --emit shared -o tree/one/libk.so --python tree/one/first.py
  tilec k.tile -D STEP=5 -o "$PWD/tree/lib/libk.so" --python link/second.py -MD
  expect_text tree/lib/libk.d 'link/second.py: k.tile'
  mv tree moved
  PYTHONPATH=moved/one:moved/two/deep python3 - <<'END'
import first, numpy, second
x = numpy.arange(3, dtype=numpy.int32)
assert first.k(x).tolist() == [1, 2, 3] and second.k(x).tolist() == [5, 6, 7]
first.set_threads(3)
second.set_threads(2)
assert (first.get_threads(), second.get_threads()) == (3, 2)
try:
    second.k(numpy.zeros(1000, numpy.int32))
    raise SystemExit("no error")
except second.TileError as error:
    assert "N < 1000" in str(error)
END
}

# A kernel that took the name of a global that the module's own code uses would break it.
test_no_kernel_hides_what_the_module_uses() {
  require_numpy
  echo >empty.tile
  tilec empty.tile --python empty.py
  python3 - empty.py >names <<'END'
import ast, builtins, keyword, sys
tree = ast.parse(open(sys.argv[1]).read())
names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and hasattr(builtins, node.id)}
for node in tree.body:
    names |= {alias.asname or alias.name for alias in getattr(node, "names", [])} | {getattr(node, "name", "_")}
print(*sorted((names | set(keyword.kwlist)) - {"import", "if", "else", "for", "in", "break", "return"}), sep="\n")
END
  sed 's/.*/kernel &() {}/' names >k.tile
  tilec k.tile --python k.py --prefix p
  python3 - <<'END'
import k
kernels = k.__all__[5:]
names = open("names").read().split()
assert len(names) == len(kernels) > 50 and not set(names) & set(kernels), set(names) & set(kernels)
assert all(getattr(k, name)() is None for name in kernels)
END
}

test_c_functions_of_datatypes_are_loaded_first() {
  require_numpy
  local example=$ROOT/dsl-examples/min_plus
  tilec "$example.tile" --table "$example.yaml" --python paths.py
  "$CC" -shared -fPIC "$example.c" -o libcosts.so
  expect_status 1 python3 -c 'import paths'
  expect_text stderr 'undefined symbol'
  python3 -c 'import ctypes; ctypes.CDLL("./libcosts.so", ctypes.RTLD_GLOBAL); import paths'
}

test_what_cannot_work_is_refused() {
  write_kernel k
  expect_status 2 tilec k.tile --emit obj --python k.py
  expect_text stderr '--python needs a library'
  expect_status 2 tilec k.tile -o - --python k.py
  echo 'kernel root(N: size, X: f32[i64(sqrt(f32(N)))]) {}' >root.tile
  expect_status 1 tilec root.tile --python root.py
  expect_text stderr "root.tile:1:22: error: a Python module cannot work out the layout of 'X'"
  expect_equal "$(list_files)" 'k.tile root.tile'
  expect_status 0 tilec k.tile -o k.so --python k.py
  expect_text stderr "warning: 'import' will find 'k.so' in place of 'k.py'"
}

run_tests
