# shellcheck shell=bash
# Follows one page of the manual; tests/cli/manual.sh gives the rules. page_follow reads the page a line at a time and
# runs each block in a fresh shell, which inherits the directory and the variables that the last one left. Its
# locals are the state of the functions below. The reader's files are in $scratch/home, and ours beside that.

source tests/support/python.sh

FENCE='```'

page_fail() { fail "${page#"$ROOT"/}:$start: $*"; }

# The project's own targets take minutes, so they are looked up and not made.
project_make() {
  local word
  [[ -e $scratch/rules ]] || command make -C "$ROOT" -pq no-such-target >"$scratch/rules" 2>/dev/null || true
  for word; do
    case $word in
    -*) ;;
    *=*) grep -qE "^${word%%=*} :?=|[\$][({]${word%%=*}[:)}]" "$scratch/rules" || fail "no variable ${word%%=*}" ;;
    */* | *_test) BUILD=build command make -C "$ROOT" -n "$word" >/dev/null || fail "no target $word" ;;
    *) grep -q "^$word:" "$scratch/rules" || fail "no target $word" ;;
    esac
  done
}

# COMPILER FILE
reader_build() {
  local flags=(-Wall -Werror -I. -I"$BUILD/include" -include assert.h -include stdio.h -include stdlib.h)
  if grep -q 'pragma omp' "$2"; then flags+=(-fopenmp); fi
  "$1" "${flags[@]}" -c "$2" -o "$2.o"
  grep -q 'int main(' "$2" || return 0
  rm -f "$scratch/objects.a"
  find . -maxdepth 1 -name '*.o' -print0 | xargs -0 ar qcs "$scratch/objects.a"
  "$1" "${flags[@]}" "$2.o" "$scratch/objects.a" -L"$BUILD/lib" -ltile_sparse -ltile -lpthread -lm -o "$scratch/program"
  "$scratch/program"
}

# COMMANDS: runs them as the reader, and leaves what they print in $scratch/printed.
reader_run() {
  local actual=0
  {
    declare -f project_make reader_build fail skip require_tools require_numpy
    declare -p scratch SKIP_STATUS
    cat <<'END'
make() { if [[ -e Makefile || " $* " =~ \ -[Cf] ]]; then command make "$@"; else project_make "$@"; fi; }
source "$scratch/state"
trap '{ export -p; printf "cd %q\n" "$PWD"; } >"$scratch/state"' EXIT
END
    echo "$1"
  } >"$scratch/script"
  env -u MAKEFLAGS -u MAKELEVEL bash -e -o pipefail "$scratch/script" >"$scratch/printed" 2>&1 </dev/null || actual=$?
  [[ $actual != "$SKIP_STATUS" ]] || skip "$(tail -n 1 "$scratch/printed")"
  [[ $actual == "$status" ]] || page_fail "status $actual, not $status"$'\n'"$(tail -n 30 "$scratch/printed")"
}

# SHOWN PRINTED
output_matches() {
  local line pattern='' newline=$'\n'
  while IFS= read -r line; do
    if [[ $line =~ ^\ *'\.\.\.'$ ]]; then
      pattern+="(.*$newline)?"
    else
      pattern+=${line//'\.\.\.'/[^$newline]*}$newline
    fi
  done < <(printf '%s' "$1" | sed 's/[][\\.*^$+?(){}|]/\\&/g')
  [[ $2 =~ ^$pattern$ ]]
}

output_compare() {
  local printed
  [[ -e $scratch/printed ]] || page_fail 'nothing ran just before this output'
  printed=$(sed 's/ *$//' "$scratch/printed")$'\n'
  if [[ -n ${UPDATE:-} && $body != *...* ]]; then body=$printed; fi
  output_matches "$body" "$printed" ||
    page_fail "the output differs"$'\n'"$(diff <(printf '%s' "$body") <(printf '%s' "$printed") || true)"
}

# TEXT: forgets the saved files that it names.
files_note_use() {
  local file word
  for file in "${!unused[@]}"; do
    case ${file##*/} in
    CMakeLists.txt) word='cmake ' ;;
    Makefile) word='make' ;;
    *.py) word=$(basename "$file" .py) ;;
    *) word=${file##*/} ;;
    esac
    if [[ $1 == *"$word"* ]]; then unset "unused[$file]"; fi
  done
}

# LANGUAGE NAME TEXT
block_run() {
  local language=$1 name=$2 text=$3 file=$scratch/example.$1
  files_note_use "$text"
  printf '%s' "$text" >"$file"
  if [[ -n $name ]]; then
    reader_run "install -D -m 644 ${file@Q} ${name@Q}"
    unused[$name]=$start
    return
  fi
  case $language in
  sh) reader_run "$text" ;;
  tile) reader_run "tilec check -I . ${file@Q}" ;;
  yaml) reader_run "tilec targets --table ${file@Q}" ;;
  c) reader_run "reader_build cc ${file@Q}" ;;
  cpp) reader_run "require_tools c++; reader_build c++ ${file@Q}" ;;
  python) reader_run "require_numpy; python3 - <${file@Q}" ;;
  *) page_fail "a block of $language needs a file name" ;;
  esac
}

# LANGUAGE NAME
block_finish() {
  [[ -n $1 ]] || page_fail 'this block has no language'
  if [[ $1 == output ]]; then
    output_compare
  elif [[ $1 == text ]]; then
    :
  elif [[ -z $excuse ]]; then
    [[ $context == *BLOCK* ]] || page_fail 'the context lacks the word BLOCK'
    block_run "$1" "$2" "${context%%BLOCK*}$body${context#*BLOCK}"
  elif [[ $1 == sh ]]; then
    bash -n <<<"$body" || page_fail 'this is not shell'
    reader_run "$(sed -nE '/^(sudo )?make( |$)/ { s/^(sudo )?/project_/; s/[;&|\\].*//; p; }' <<<"$body")"
  fi
  context=BLOCK status=0 excuse=
}

# TEXT
comment_finish() {
  local value=${1#*:}
  value=${value#[[:space:]]}
  case $1 in
  run:*) status=0 block_run sh '' "$value" ;;
  context:*) context=$value ;;
  status:*) status=${value// /} ;;
  'not run:'*) excuse=$value ;;
  esac
}

reader_start() {
  local part
  mkdir -p "$scratch/home/build"
  cp -r "$ROOT/dsl-examples" "$ROOT/intrinsics" "$scratch/home"
  for part in bin include lib share; do ln -s "$BUILD/$part" "$scratch/home/build"; done
  printf 'export HOME=%q; cd\n' "$scratch/home" >"$scratch/state"
}

# PAGE
page_follow() {
  local page=$1 scratch line number=0 start=0 inside='' body language name indent file copy=''
  local context=BLOCK status=0 excuse=''
  local -A unused=()
  scratch=$(mktemp -d -p "$PWD")
  reader_start
  while IFS= read -r line; do
    number=$((number + 1))
    if [[ $inside == block && $line == "$indent$FENCE" ]]; then
      block_finish "$language" "$name"
      [[ -z $body ]] || copy+=$(printf '%s' "$body" | sed "s/^./$indent&/" && echo .) copy=${copy%.}
      inside=
    elif [[ $inside == block ]]; then
      body+=${line#"$indent"}$'\n'
      continue
    elif [[ -z $inside && $line =~ ^(\ *)$FENCE(.*) ]]; then
      inside=block start=$number body='' indent=${BASH_REMATCH[1]}
      read -r language name <<<"${BASH_REMATCH[2]}"
    elif [[ -z $inside && $line =~ ^\ *'<!--'\ *(.*) ]]; then
      inside=comment start=$number body=${BASH_REMATCH[1]}
    elif [[ $inside == comment ]]; then
      body+=$'\n'$line
    fi
    if [[ $inside == comment && $body == *'-->'* ]]; then
      comment_finish "${body%%-->*}"
      inside=
    fi
    copy+=$line$'\n'
  done <"$page"
  [[ -z $inside ]] || page_fail "this $inside never ends"
  for file in "${!unused[@]}"; do start=${unused[$file]} page_fail "nothing uses $file"; done
  if [[ -n ${UPDATE:-} ]]; then printf '%s' "$copy" >"$page"; fi
}
