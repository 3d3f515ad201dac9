# shellcheck shell=bash
# Completion of tilec for bash. Commands, options and the kinds of their values are read from `--help`, and
# targets from `tilec targets`, so they are always those of the tilec that is being called.

# Adds those lines of standard input that start with the current word, each after PREFIX.
_tilec_offer() { # [PREFIX]
  local line
  while IFS= read -r line; do [[ $line && ${1:-}$line == "$current"* ]] && COMPREPLY+=("${1:-}$line"); done
}

_tilec_offer_paths() { # COMPGEN_OPTION...
  compopt -o filenames 2>/dev/null
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -o plusdirs "$@" -- "$current")
}

# Prints what SCRIPT, for sed, finds in the .tile files on the command line.
_tilec_search_sources() { # SCRIPT
  local word
  for word in "${COMP_WORDS[@]}"; do [[ $word == *.tile && -f $word ]] && sed -nE "$1" -- "$word"; done
}

_tilec_offer_value() { # FLAG KIND HELP
  case $1:$2 in
  --target:*)
    _tilec_offer "${current%"${current##*,}"}" < <("$tilec" targets | awk 'NR > 1 { print $1 }')
    ;;
  --kernel:*) _tilec_offer < <(_tilec_search_sources 's/^\s*(kernel|instance)\s+(\w+).*/\2/p') ;;
  -D:*)
    compopt -o nospace 2>/dev/null
    _tilec_offer < <(_tilec_search_sources 's/^\s*kernel\s+\w+\s*<([^>]*).*/\1/p' | grep -oP '\w+(?=\s*=)' | sed 's/$/=/')
    ;;
  *:KIND) _tilec_offer < <(sed -E 's/ \(.*//; s/,| or /\n/g; s/ //g' <<<"$3") ;;
  *:DIR) _tilec_offer_paths -d ;;
  *:FILE* | *:*.[a-z]*) _tilec_offer_paths -f ;;
  esac
}

_tilec() {
  local tilec=${1-${COMP_WORDS[0]}} current=${2-${COMP_WORDS[COMP_CWORD]}} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=() commands help flag kind text
  tilec=${tilec/#\~\//$HOME/}
  COMPREPLY=()
  help=$("$tilec" --help 2>/dev/null) || return
  commands=$(sed -n '/^Other commands/,$s/^  tilec \([a-z-]*\) .*/\1/p' <<<"$help")
  if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
    command=("${COMP_WORDS[1]}")
    help=$("$tilec" "${command[@]}" --help)
  fi

  # bash makes a word of the = in --flag=VALUE and NAME=VALUE.
  local follows_equals=
  [[ $previous == = ]] && follows_equals=1 previous=${COMP_WORDS[COMP_CWORD - 2]}
  [[ ${COMP_WORDS[COMP_CWORD]} == = ]] && follows_equals=1 current=

  while read -r flag kind text; do
    [[ $flag == "$previous" ]] && _tilec_offer_value "$flag" "$kind" "$text" 2>/dev/null
    [[ $flag == "$previous" ]] && return
  done < <(grep -E '^  -\S+ [[:upper:]]' <<<"$help")

  if [[ $current == -* ]]; then
    _tilec_offer < <(awk '/^  -/ { print $1 }' <<<"$help")
  elif [[ $follows_equals || ${help%%$'\n'*} == *.npy* ]]; then
    _tilec_offer_paths -f -X '!*.npy'
  elif [[ ${help%%$'\n'*} == *FILE* ]]; then
    ((COMP_CWORD == 1)) && _tilec_offer <<<"$commands"
    _tilec_offer_paths -f -X '!*.tile'
  elif [[ ${help%%$'\n'*} == *NAME* ]]; then
    _tilec_offer < <("$tilec" "${command[@]}" | awk 'NR > 1 { print $1 }')
  fi
}

complete -F _tilec tilec
