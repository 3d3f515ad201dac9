# shellcheck shell=bash
# Small inputs that the tests of the command line share.

# NAME: writes NAME.tile, whose kernel NAME adds the setting STEP to each element.
write_kernel() {
  cat >"$1.tile" <<EOF
kernel $1<STEP = 1>(N: size, X: i32[N], out Y: i32[N]) {
  require N < 1000;
  parallel n in 0..N step 4 {
    Y[n:+4] = X[n:+4] + STEP;
  }
}
EOF
}

# FILE OPCODE: writes a table whose entry 'outer' is right with 'add' and wrong with 'sub'.
write_table() {
  cat >"$1" <<EOF
intrinsics:
  - name: outer
    arch: any
    cycles: 0.01
    computes: |
      kernel outer(a: f32[1], b: f32[4], inout c: f32[4]) { for i in 0..4 { c[i] += a[0] * b[i]; } }
    llvm: |
      define <4 x float> @outer(<1 x float> %a, <4 x float> %b, <4 x float> %c) {
        %as = shufflevector <1 x float> %a, <1 x float> poison, <4 x i32> zeroinitializer
        %products = fmul <4 x float> %as, %b
        %r = f$2 <4 x float> %c, %products
        ret <4 x float> %r
      }
EOF
}

# The names of the files here, hidden ones too, apart from the captured output.
list_files() { find . -mindepth 1 ! -name stdout ! -name stderr -printf '%P\n' | LC_ALL=C sort | xargs; }

# FILE DESCR SHAPE VALUE...: each value is the element's bits, as a number.
write_npy() {
  local file=$1 descr=$2 shape=$3 value byte
  shift 3
  {
    printf '\x93NUMPY\1\0v\0%-117s\n' "{'descr': '$descr', 'fortran_order': False, 'shape': ($shape), }"
    for value; do
      for ((byte = 0; byte < ${descr:2}; byte++)); do printf '%b' "\\x$(printf %x $((value >> 8 * byte & 255)))"; done
    done
  } >"$file"
}

# FILE DESCR SHAPE VALUE...
expect_npy() {
  write_npy expected.npy "${@:2}"
  cmp "$1" expected.npy || fail "$(od -An -j128 -td"${2:2}" "$1")"
}
