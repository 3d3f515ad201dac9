#!/usr/bin/env bash
# A path may have any bytes, and stays text in everything that tilec writes.
source tests/support/cli.sh
source tests/support/kernels.sh
source tests/support/python.sh

# shellcheck disable=SC2016 # these characters are part of the name
ODD='a b#$HOME$(x)`x`'\''"""\n\ <b>&lt]]>é'$'\xff\xef\xbf\xbf''*'
WORSE=$ODD%s$'\n\r\x01;\\'

# NAME: sets `source` to a kernel with a product and an import, whose path has NAME twice and a */ between.
write_sources() {
  source=$1/$1.tile
  mkdir "$1"
  echo 'fn twice(x) { return x * 2; }' >"$1/twice.tile"
  cat >"$source" <<'EOF'
import "twice.tile";
kernel k(A: f32[1, 1], out C: f32[1, 1]) {
  require A[0, 0] > 0;
  gemm(twice(A[:, :]), A[:, :], C[:, :], clear_accum = true);
}
EOF
}

test_in_headers_objects_and_assembly() {
  write_sources "$WORSE"
  tilec "$source" -g -o "$WORSE/$WORSE.o" --header "$WORSE/$WORSE.h"
  cp "$WORSE/$WORSE.h" k.h
  echo 'int main(void) { float a = 3, c; return k(&a, &c) || c != 18; }' >main.c
  link_program program -include k.h main.c "$WORSE/$WORSE.o"
  ./program
  tilec "$source" -g --emit asm -o k.s
  as k.s -o k.o
  link_program program -include k.h main.c k.o
  ./program
}

test_in_python_modules_and_pictures() {
  require_numpy
  write_sources "$WORSE"
  mkdir "$WORSE.d"
  tilec "$source" -o "$WORSE/$WORSE.so" --python "$WORSE.d/k.py"
  tilec explain "$source" --svg "$WORSE.svg" >/dev/null
  python3 -W error - "$WORSE" <<'EOF'
import numpy, os, sys, xml.etree.ElementTree as xml
sys.path.insert(0, sys.argv[1] + ".d")
import k
assert k.k(numpy.full((1, 1), 3, numpy.float32)) == 18
assert os.fsencode(sys.argv[1]) in k.__doc__.encode("latin-1")
picture = xml.parse(sys.argv[1] + ".svg").getroot()
assert {element.tag.split("}")[1] for element in picture.iter()} == {"svg", "rect", "text", "path"}
assert "<b>&lt]]>é<FF><EF><BF><BF>*%s<0A>" in "".join(picture.itertext())
EOF
}

# NAME
make_follows_the_depfile() {
  write_sources "$1"
  local target=$1/k.o input
  touch -d 2001-01-01 "$1"/*
  tilec "$source" -o "$target" -MF k.d
  printf '%%.o:\n\tfalse\ninclude k.d\n' >Makefile
  unset MAKEFLAGS
  for input in "$source" "$1/twice.tile"; do
    expect_status 0 make -rq "$target"
    touch -d tomorrow "$input"
    expect_status 1 make -rq "$target"
    touch -d 2001-01-01 "$input"
  done
}

test_in_depfiles() {
  make_follows_the_depfile "$ODD"
  make_follows_the_depfile "${ODD//[*]/%}"
  expect_status 1 tilec "$source" -o '%*.o' -MD
  expect_text stderr 'a depfile cannot name'
}

run_tests
