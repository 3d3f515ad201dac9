#!/bin/bash
# The man page and the completions against `--help`, and the syntax files against the compiler's own words.
source tests/support/cli.sh
source tests/support/kernels.sh

SHARE=$BUILD/share

list_commands() { tilec --help | sed -n '/^Other commands/,$p' | awk '$1 == "tilec" { print $2 }'; }
list_flags() { tilec "$@" --help | awk '/^  -/ { print $1 }'; } # [COMMAND]

test_the_man_page_has_every_option_under_its_command() {
  local command flag
  sed 's/\\-/-/g; s/\\f[BIR]//g' "$SHARE/man/man1/tilec.1" >page
  expect_text page "$(tilec --version)"
  expect_no_text page @
  for command in '' $(list_commands); do
    awk -v title="${command:+.SS tilec }${command:-.SH OPTIONS}" '/^\.S[HS]/ { inside = $0 == title }
      inside && previous == ".TP" { print $1 } { previous = $0 }' page >found
    for flag in $(list_flags ${command:+"$command"} | grep -vx -e --help -e --version); do
      grep -qx -- "$flag" found || fail "the page lacks: tilec $command $flag"
    done
  done
}

# Each prints what the shell offers, sorted, for each line of standard input. A line ends at the cursor.
complete_in_bash() {
  local line
  # shellcheck source=packaging/completion/tilec.bash
  source "$SHARE/bash-completion/completions/tilec"
  while IFS= read -r line; do
    read -ra COMP_WORDS <<<"${line//=/ = }"
    [[ $line != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _tilec tilec "${line##*[ =]}" "${COMP_WORDS[COMP_CWORD - 1]}" || true
    printf '%s\n' "${COMPREPLY[@]##*,}" | sort -u | xargs
  done
}

complete_in_zsh() { zsh -f "$ROOT/tests/packaging/complete.zsh" "$SHARE/zsh/site-functions"; }

expect_completions() { # SHELL
  write_kernel first
  touch a.npy my.yaml
  cat >cases <<END
tilec --e|--emit
tilec --emit s|shared
tilec --emit=l|llvm loop
tilec --target x86-64,zn|znver2 znver3 znver4
tilec --table m|my.yaml
tilec f|first.tile
tilec ru|run
tilec run first.tile --kernel |first
tilec run first.tile X=|a.npy
tilec datatypes posit|posit16 posit8
tilec run -|$(list_flags run | sort | xargs)
tilec -|$(list_flags | sort | xargs)
tilec |$( (list_commands && echo first.tile) | sort | xargs)
END
  cut -d '|' -f 1 cases | "complete_in_$1" >offered
  cut -d '|' -f 2 cases | diff - offered
}

test_completion_in_bash() {
  expect_completions bash
  # A wrapper may set the words and pass no arguments.
  # shellcheck source=packaging/completion/tilec.bash
  source "$SHARE/bash-completion/completions/tilec"
  COMP_WORDS=(tilec --emit s) COMP_CWORD=2
  _tilec || true
  expect_equal "${COMPREPLY[*]}" shared
}

test_completion_in_zsh() {
  require_tools zsh
  expect_completions zsh
}

# Writes lines of source, each with one of the language's words after a marker, to ./words.tile, and lines with a
# plain name there to ./names.tile.
write_samples() {
  local compiler=$ROOT/compiler
  {
    grep -ohP '\[TOKEN_\w+\] = "\K[a-z]+' "$compiler"/syntax/*.c | sed 's/.*/@& /'
    grep -ohP 'parser_accept_word\(parser, "\K\w+' "$compiler"/syntax/*.c | sed 's/.*/x @& y/; s/stride y/stride(1)/'
    grep -ohP '^ +(\{\{(\.name = )?|ON_ONE_FLOAT\()"\K\w+' "$compiler"/sema/builtin.c | sed 's/.*/@&(x)/'
    grep -rhE '(literal|policy)_names\[\w*\] =' "$compiler" | grep -oP '"\K\w+(?=")' | sed 's/^/@/'
    tilec datatypes | awk 'NR > 1 { print "@" $1 }'
    printf '%s\n' @bool @{i,u}{8,16,32,64} @{b,}f16 @f{32,64} 'N: @size)' @0x1F 0..@4 @1.5e-3 '"@a"' '// @a' '/* @a */'
  } >words.tile
  for word in @parallel @packed @gemm_sp @exp2 @nan @full_row @nf4; do expect_text words.tile $word; done
  printf '%s\n' 'let @step = 1;' 'let @max = 1;' 'x = @size + 1;' '@out[0] = 1;' '@format' '0..@N' '/* */ @x' >names.tile
}

# Each prints the lines of FILE with the name of the highlighting at the marker, or '-', before them.
highlight_in_vim() {
  sed 's/@//' "$1" >plain.tile
  cat >show.vim <<END
let lines = readfile('$1')
call map(lines, {i, line -> synIDattr(synID(i + 1, stridx(line, '@') + 1, 1), 'name') . '- ' . line})
call writefile(lines, 'shown')
END
  vim -es -u NONE -i NONE -N --cmd "set runtimepath+=${SHARE// /\\ }/vim/vimfiles | syntax on" -S show.vim -c q plain.tile
  cat shown
}

highlight_in_textmate() { python3 "$ROOT/tests/packaging/highlight.py" "$SHARE/tilec/textmate" "$1"; }

expect_highlighting() { # EDITOR
  write_samples
  "highlight_in_$1" words.tile >words
  "highlight_in_$1" names.tile >names
  expect_equal "$(cat words names | wc -l)" "$(cat words.tile names.tile | wc -l)"
  if grep '^-' words; then fail "packaging/$1 does not highlight these"; fi
  if grep -v '^-' names; then fail "packaging/$1 takes these names for more"; fi
}

test_vim_knows_every_word() {
  require_tools vim
  expect_highlighting vim
}

test_the_textmate_grammar_knows_every_word() {
  require_tools python3
  expect_highlighting textmate
}

run_tests
