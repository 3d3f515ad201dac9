#!/bin/bash
# Runs every fenced block of the README and the docs. A page is read from the top, as one user would follow it:
# files, the working directory and exported variables carry over. It starts in a directory that has only build/,
# dsl-examples/ and intrinsics/, with tilec on the PATH and an empty HOME.
#
#   fence            what happens to the block
#   ```sh            It runs, and every command must succeed, also in a pipe, so avoid `| head`. Where the page has
#                    written no Makefile, `make` only checks that the project has those targets and variables.
#   ```tile          `tilec check` compiles it and compares it with the interpreter.
#   ```yaml          tilec loads it as a table.
#   ```c  ```cpp     It compiles, with <assert.h>, <stdio.h> and <stdlib.h>. If it has a main, it is linked with
#                    the runtime and the page's objects, and runs.
#   ```python        It runs.
#   ```LANG NAME     It is only saved as the file NAME, which a later block must use. CMake and make need this.
#   ```output        It must be all that the block before it printed. `...` stands for any part of a line or,
#                    alone, for any lines.
#   ```text          Nothing: it is a grammar, a diagram or a synopsis. Any other fence is an error.
#
#   comment, of any number of lines, from the start of one
#   <!-- run: COMMANDS -->       A hidden sh block. It may use $ROOT, and `require_tools` or `skip` to end the page.
#   <!-- context: TEXT -->       The next block is a fragment, and takes the place of the word BLOCK in TEXT.
#   <!-- status: N -->           The next block must fail with this status.
#   <!-- not run: REASON -->     The next block needs root, a GPU or minutes. If it is sh, its syntax and its make
#                                targets are still checked.
#
# `ONLY=tutorial bash tests/cli/manual.sh` runs one page. UPDATE=1 rewrites the output blocks that have no `...`.
# Shown output must be the same on every machine, so name a --target or leave out what depends on it.
source tests/support/cli.sh
source tests/support/manual.sh

PAGES=(README.md docs/*.md dsl-examples/README.md)
for page in "${PAGES[@]}"; do
  eval "test_${page//[^A-Za-z0-9]/_}() { page_follow \"\$ROOT\"/$page; }"
done

# PAGE: the anchors of its headings, as GitHub makes them.
anchors() { sed -nE '/^#+ / { s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p; }' "$1"; }

test_links_lead_somewhere() {
  local page link file
  cd "$ROOT"
  for page in "${PAGES[@]}"; do
    while read -r link; do
      file=$page
      [[ $link == '#'* ]] || file=$(dirname "$page")/${link%%#*}
      [[ -e $file ]] || fail "$page links to $link, which is missing"
      [[ $link != *'#'* ]] || grep -qxF -- "${link#*#}" <(anchors "$file") || fail "$page: $link names no heading"
    done < <(sed "/^$FENCE./,/^$FENCE\$/d; s/\`[^\`]*\`/code/g" "$page" | grep -oP '\[[^][]+\]\(\K[^): ]+(?=\))' || true)
  done
}

follow_without_updating() (UPDATE='' page_follow "$PWD/page.md")

# COMPLAINT PAGE: in PAGE, ~~~ is a fence and \n ends a line.
expect_refused() {
  printf '%b\n' "${2//'~~~'/'```'}" >page.md
  expect_status 1 follow_without_updating
  expect_text stdout "$1"
}

test_a_broken_block_fails() {
  expect_refused 'page.md:2: status 1' 'text\n~~~sh\nfalse | true\ntrue\n~~~'
  expect_refused 'error: ' '~~~tile\nkernel k(out Y: f32[1]) { Y[0] = x; }\n~~~'
  expect_refused 'bitz' '~~~yaml\ndatatypes: [{name: t, bitz: 4}]\n~~~'
  expect_refused 'page.md:2: status 3' '<!-- context: int main(void) { BLOCK } -->\n~~~c\nreturn 3;\n~~~'
  expect_refused 'page.md:2: status 0, not 1' '<!-- status: 1 -->\n~~~sh\ntrue\n~~~'
  expect_refused 'no target tset' '~~~sh\nmake tset\n~~~'
  expect_refused 'no variable BILD' '<!-- not run: slow -->\n~~~sh\nmake test BILD=x\n~~~'
}

test_a_block_that_would_go_unchecked_fails() {
  expect_refused 'has no language' '~~~\ntrue\n~~~'
  expect_refused 'needs a file name' '~~~cmake\nproject(p)\n~~~'
  expect_refused 'nothing uses a.c' '~~~c a.c\nint a;\n~~~'
  expect_refused 'never ends' '~~~sh\nfalse'
}

test_shown_output_is_compared_and_can_be_updated() {
  expect_refused 'the output differs' '~~~sh\necho a1; echo b\n~~~\n~~~output\na...\n~~~'
  expect_refused 'the output differs' '~~~sh\necho a; echo b\n~~~\n~~~output\n...\na\n~~~'
  expect_refused 'the output differs' '~~~sh\necho abc; echo d\n~~~\n~~~output\na.c\n~~~\nend'
  (UPDATE=1 page_follow "$PWD/page.md")
  expect_equal "$(tail -n 5 page.md | tr '\n`' ' ~')" '~~~output abc d ~~~ end '
}

run_tests
