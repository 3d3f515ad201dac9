#!/usr/bin/env bash
# The program of dsl-examples/minilm, on a small random model. `make build/minilm/minilm` builds it.
source tests/support/cli.sh

MODEL=$(mktemp -d)
trap 'rm -rf "$MODEL"' EXIT
"$CC" -O2 tests/minilm/reference.c -lm -o "$MODEL/reference" && "$MODEL/reference" >"$MODEL/weights" || exit 1
PATH=$BUILD/minilm:$PATH

# LENGTH...: a sentence of each.
write_tokens() {
  local length
  for length; do seq "$length" | awk -v n="$length" '{ printf "%d ", ($1 * $1 + n) % 50 } END { print "" }'; done >tokens
}

# OFFSET BYTES: a copy of the model with those bytes, as printf reads them, in that place.
write_damaged_weights() {
  cp "$MODEL/weights" weights
  printf '%b' "$2" | dd of=weights bs=1 seek="$1" conv=notrunc status=none
}

# TEXT ARGUMENT...
expect_refusal() {
  expect_status 1 minilm "${@:2}"
  expect_text stderr "$1"
  expect_equal "$(cat stdout)" ""
}

test_f32_matches_the_reference() {
  write_tokens 1 16 300 2 49
  minilm "$MODEL/weights" tokens >embeddings
  "$MODEL/reference" tokens embeddings 1e-5
}

test_int8_is_near_the_reference() {
  write_tokens 1 16 130
  minilm --int8 "$MODEL/weights" tokens >embeddings
  "$MODEL/reference" tokens embeddings 0.03
  expect_status 1 "$MODEL/reference" tokens embeddings 1e-4
}

test_threads_do_not_change_the_result() {
  write_tokens 16 100
  expect_equal "$(TILE_THREADS=3 minilm "$MODEL/weights" tokens)" "$(TILE_THREADS=1 minilm "$MODEL/weights" tokens)"
}

test_nearest_finds_the_same_sentence() {
  printf '1 2 3\tfirst\n40 41\tother\n1 2 3\tagain\n' >tokens
  expect_status 0 minilm --nearest "$MODEL/weights" tokens
  expect_text stdout 'cosine 1.000 with 3: again'
  expect_text stdout 'cosine 1.000 with 1: first'
}

test_the_program_is_under_a_megabyte() {
  (($(stat -c %s "$BUILD/minilm/minilm") < 1000000))
}

test_bad_weights_are_refused() {
  local size
  write_tokens 3
  expect_refusal 'missing: No such file' missing tokens
  expect_refusal 'Is a directory' . tokens
  for size in 0 20 32 1000000 -1; do
    head -c "$size" "$MODEL/weights" >weights
    expect_refusal 'weights is cut short' weights tokens
  done
  cat "$MODEL/weights" tokens >weights
  expect_refusal 'goes on after its last layer' weights tokens
  write_damaged_weights 0 PK
  expect_refusal 'is not a weights file' weights tokens
  write_damaged_weights 8 '\x00\x03'
  expect_refusal 'the width is 768, and must be at most 384' weights tokens
  write_damaged_weights 16 '\xff\xff\xff\xff'
  expect_refusal 'the number of layers is -1, and must be at least 1' weights tokens
  write_damaged_weights 24 '\xff\xff\xff\x7f'
  expect_refusal 'the vocabulary is 2147483647' weights tokens
  write_damaged_weights 4000000 '\x00\x00\xc0\x7f'
  expect_refusal 'has a weight that is nan' weights tokens
}

test_bad_tokens_are_refused() {
  expect_refusal 'missing: No such file' "$MODEL/weights" missing
  expect_refusal 'Is a directory' "$MODEL/weights" .
  while IFS='|' read -r contents message; do
    printf '%b' "$contents" >tokens
    expect_refusal "$message" "$MODEL/weights" tokens
  done <<'END'
|tokens has no sentences
1 2\n3 50\n|tokens:2: '50' is not a token from 0 to 49
-1\n|tokens:1: '-1' is not a token
4294967297\n|'4294967297' is not a token
1 2x\n|'2x' is not a token
1\n\ttext\n|tokens:2: the line has no tokens
1 2\n3 4|tokens:2: the line has no end
1\x002\n|tokens:1: the line is not text
END
  write_tokens 301
  expect_refusal 'tokens:1: the model takes at most 300 tokens' "$MODEL/weights" tokens
}

test_a_wrong_command_line_gets_the_usage() {
  expect_status 2 minilm --int4 "$MODEL/weights" tokens
  expect_text stderr 'usage: minilm'
  expect_status 2 minilm "$MODEL/weights"
}

test_a_failed_write_is_reported() {
  write_tokens 3
  expect_status 1 bash -c "minilm '$MODEL/weights' tokens >/dev/full"
  expect_text stderr 'cannot write the output'
}

run_tests
