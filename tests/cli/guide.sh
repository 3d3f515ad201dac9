#!/bin/bash
# Follows docs/adding-an-instruction.md: saves each block that it says to save, and runs each shell block.
source tests/support/cli.sh

test_the_guide_to_adding_an_instruction_works() {
  awk '/^Save this as `/ { split($0, words, "`"); saved = words[2] }
       /^```/ { if (file) file = saved = ""; else file = $0 == "```sh" ? "commands.sh" : saved; next }
       file { print > file }' "$ROOT/docs/adding-an-instruction.md"
  # A command that the guide expects to fail must not be let off by succeeding.
  sed -i 's/ || test \$? = 1$/ \&\& exit 1 || test $? = 1/' commands.sh
  expect_text commands.sh '&& exit 1'
  expect_status 0 bash -eux -o pipefail commands.sh
  expect_text product.h 'product('
}

test_the_examples_of_the_reference_load() {
  awk '/^```/ { file = $0 == "```yaml" ? ++count ".yaml" : ""; next } file { print > file }' "$ROOT/docs/tables.md"
  for table in *.yaml; do expect_status 0 tilec targets --table "$table"; done
}

run_tests
