#compdef tilec
# Completion of tilec for zsh. Commands, options and the kinds of their values are read from `--help`, and
# targets from `tilec targets`, so they are always those of the tilec that is being called.

local tilec=${~words[1]} line flag kind text action command
local -a help commands specs match mbegin mend

# Offers the first column of what a command lists.
_tilec_rows() { compadd "${@[1,-2]}" -- ${${${(f)"$($tilec ${@[-1]} 2>/dev/null)"}[2,-1]}%% *}; }
_tilec_targets() { _tilec_rows "${@:#-}" targets; }

_tilec_kernels() {
  local source=${(Q)words[(r)*.tile]}
  [[ -f $source ]] && compadd "$@" -- $(sed -nE 's/^\s*(kernel|instance)\s+(\w+).*/\2/p' -- $source)
}

_tilec_operand() {
  if compset -P '*=' || [[ $help[1] == *.npy* ]]; then
    _files -g '*.npy(-.)'
  elif [[ $help[1] == *FILE* ]]; then
    [[ -z $command && $CURRENT == 2 ]] && _describe -t commands command commands
    _files -g '*.tile(-.)'
  elif [[ $help[1] == *NAME* ]]; then
    _tilec_rows $command
  fi
}

help=(${(f)"$($tilec --help 2>/dev/null)"})
for line in ${help[(r)Other commands*,-1]}; do
  [[ $line == (#b)'  tilec '([a-z-]##)' '##(*) ]] && commands+=("$match[1]:$match[2]")
done
if ((CURRENT > 2 && ${commands[(I)${(b)words[2]}:*]})); then
  command=$words[2]
  help=(${(f)"$($tilec $command --help)"})
  shift words
  ((CURRENT--))
fi

for line in $help; do
  [[ $line == (#b)'  '(-[^ ]##)(' '[A-Z][^ ]#|)' '##(*) ]] || continue
  flag=$match[1] kind=${match[2]# } text=$match[3]
  case $flag:$kind in
  --target:*) action='_sequence _tilec_targets' ;;
  --kernel:*) action=_tilec_kernels ;;
  *:KIND) action="(${${${text%% \(*}//,/}/ or / })" ;;
  *:DIR) action='_files -/' ;;
  *:FILE* | *:*.[a-z]*) action=_files ;;
  *) action=' ' ;;
  esac
  [[ -n $kind ]] && { [[ $flag == --* ]] && flag+='=' || flag+='+' }
  specs+=("*${flag}[${text//(#b)([\[\]:\\])/\\$match[1]}]${kind:+:${kind}:$action}")
done

_arguments -S $specs '*: :_tilec_operand'
