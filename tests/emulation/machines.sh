# shellcheck shell=bash
# Links objects with a program and runs them on a machine, which is one of:
#
#   native  bochs:MODEL  qemu-x86_64:MODEL  qemu-aarch64:MODEL
#
# Tests source this after tests/support/cli.sh.

EMULATION=$ROOT/tests/emulation
CHECKER_FLAGS=(-std=c11 -D_GNU_SOURCE -O1 -I. -I"$ROOT/tests" -I"$ROOT/runtime")

# Things that take a while to build and that several tests share.
CACHE=$(mktemp -d)
trap 'rm -rf "$CACHE"' EXIT

# ARCH TOOL: its name on this host.
cross_tool() { if [[ $1 == "$(uname -m)" ]]; then echo "$2"; else echo "$1-linux-gnu-$2"; fi; }

# TARGET
arch_of() { case $1 in arm* | neoverse*) echo aarch64 ;; *) echo x86_64 ;; esac }

# MACHINE: skips the test unless the machine is installed.
require_machine() {
  case $1 in
  bochs:*)
    [[ $(uname -m) == x86_64 ]] || skip "programs for Bochs are only built on x86-64"
    require_tools "${BOCHS:-bochs}" gcc ld
    [[ $("${BOCHS:-bochs}" --help cpu 2>&1) == *"${1#*:}"* ]] ||
      skip "this Bochs has no model ${1#*:}; BOCHS may name version 3.0"
    ;;
  qemu-*)
    local qemu=${1%:*}
    require_tools "$qemu" "$(cross_tool "${qemu#qemu-}" gcc)"
    ;;
  esac
}

# ARCH: prints the path of the runtime, built for it by the Makefile.
runtime_for() {
  if [[ $1 == "$(uname -m)" ]]; then
    echo "$BUILD/lib/libtile.a"
  else
    MAKEFLAGS='' make -s -C "$ROOT" runtime BUILD="$CACHE/$1" CC="$1-linux-gnu-gcc" AR="$1-linux-gnu-ar" \
      CFLAGS=-O1 >&2
    echo "$CACHE/$1/lib/libtile.a"
  fi
}

# MACHINE INPUT...: makes ./program.
link_for() {
  local machine=$1 arch
  shift
  case $machine in
  native) "$CC" "${CHECKER_FLAGS[@]}" "$@" "$BUILD/lib/libtile.a" -lpthread -lm -o program ;;
  bochs:*)
    # Ubuntu's gcc hardens by default, with calls into a C library.
    gcc "${CHECKER_FLAGS[@]}" -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE -nostdlib -static \
      -D_Thread_local= "$@" "$EMULATION/bochs/system.c" "$ROOT"/runtime/{select,error}.c -o program
    ;;
  qemu-*)
    arch=${machine%:*}
    arch=${arch#qemu-}
    "$(cross_tool "$arch" gcc)" "${CHECKER_FLAGS[@]}" -static "$@" "$(runtime_for "$arch")" -lpthread -lm -o program
    ;;
  esac
}

# MACHINE: runs ./program.
run_on() {
  case $1 in
  native) ./program ;;
  bochs:*) EMU_TIMEOUT=600 "$EMULATION/bochs/run.sh" program "${1#*:}" ;;
  qemu-*) TILE_THREADS=2 "${1%:*}" -cpu "${1#*:}" ./program ;;
  esac
}

# OBJECT ARCH INSTRUCTION: the object has a loop with the instruction, and no such loop spills.
expect_clean_loops() {
  "$(cross_tool "$2" objdump)" -d --no-show-raw-insn "$1" >listing
  awk -v wanted="$3" -f "$EMULATION/loops.awk" listing || fail "in $1"
}

# TARGET: prints its lines of entries.txt.
entries_of() { awk -v target="$1" '$2 == target' "$EMULATION/entries.txt"; }

# KERNEL ENTRY A B C POLICY K_PACK: prints a product that names the entry.
print_kernel() {
  cat <<END
kernel $1(M: size, N: size, K: size, A: $3[M, K], B: $4[K, N], out C: $5[M, N]) {
  parallel m in 0..M step 96, n in 0..N step 256 {
    var acc: $5[96, 256] = 0;
    for k in 0..K step 512 {
      gemm(A[m:+96, k:+512], B[k:+512, n:+256], acc, intrinsic = "$2", policy = $6, k_pack = $7);
    }
    C[m:+96, n:+256] = acc;
  }
}
END
}
