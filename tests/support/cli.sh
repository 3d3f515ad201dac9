# shellcheck shell=bash
# What each test in tests/cli sources. A test is a function named test_*, and the file ends by calling
# run_tests. Each function runs in an empty directory of its own and fails at its first failing command:
#
#   source tests/support/cli.sh
#   test_unknown_flag_is_named() {
#     expect_status 2 tilec --frobnicate
#     expect_text stderr --frobnicate
#   }
#   run_tests
#
# Run one file from the repository's root, as `bash tests/cli/NAME.sh`; ONLY=text picks tests by name.

ROOT=$PWD
BUILD=$(realpath -m "${BUILD:-build}")
CC=${CC:-cc}
PATH=$BUILD/bin:$PATH
export ROOT BUILD CC

SKIP_STATUS=77

fail() {
  echo "$*"
  exit 1
}

skip() {
  echo "$*"
  exit "$SKIP_STATUS"
}

# Skips the test unless every named program is installed.
require_tools() {
  local tool
  for tool; do command -v "$tool" >/dev/null || skip "$tool is not installed"; done
}

# Skips the test unless /proc/cpuinfo shows every named flag.
require_processor() {
  local flag
  for flag; do grep -qw "$flag" /proc/cpuinfo || skip "this processor lacks $flag"; done
}

# STATUS COMMAND...: leaves the command's output in the files stdout and stderr.
expect_status() {
  local expected=$1 status=0
  shift
  "$@" >stdout 2>stderr || status=$?
  [[ $status == "$expected" ]] || fail "status $status, not $expected, from: $*"$'\n'"$(cat stdout stderr)"
}

# FILE TEXT
expect_text() { grep -qF -- "$2" "$1" || fail "$1 lacks '$2':"$'\n'"$(head -n 40 "$1")"; }
expect_no_text() { if [[ ! -f $1 ]] || grep -F -- "$2" "$1"; then fail "$1 is missing or has '$2'"; fi; }

# ACTUAL EXPECTED
expect_equal() { [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"; }

# PROGRAM INPUT...: compiles and links C files and objects with the runtime, as a user would.
link_program() {
  local program=$1
  shift
  "$CC" -O1 -Wall -Werror -I. -I"$BUILD/include" "$@" -L"$BUILD/lib" -ltile -lpthread -lm -o "$program"
}

run_tests() {
  local name directory output passed=0 failed=0 skipped=0
  set +e
  for name in $(compgen -A function test_); do
    [[ $name == *"${ONLY:-}"* ]] || continue
    directory=$(mktemp -d)
    output=$(
      exec 2>&1
      set -eE -o pipefail
      trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
      cd "$directory"
      "$name"
    )
    case $? in
    0) passed=$((passed + 1)) ;;
    "$SKIP_STATUS") skipped=$((skipped + 1)) && echo "SKIP $name: ${output##*$'\n'}" ;;
    *) failed=$((failed + 1)) && printf 'FAIL %s\n%s\n' "$name" "$output" ;;
    esac
    rm -rf "$directory"
  done
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}
