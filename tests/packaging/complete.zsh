# Types each line of standard input and a tab into an interactive zsh, and prints what was offered, sorted.
# Usage: zsh -f complete.zsh DIRECTORY_OF_FUNCTIONS
zmodload zsh/zpty

cat >.setup <<END
fpath=(${(q)1} \$fpath)
autoload compinit && compinit -u -D
compadd() {
  local -a found
  [[ \${@[1,(i)(-|--)]} == *-[OAD]\ * ]] || { builtin compadd -O found "\$@"; offered+=(\$found); }
  builtin compadd "\$@"
}
offer() {
  offered=()
  _main_complete
  print -l -- \$offered | sort -u | xargs >>.offered
  compstate[insert]= compstate[list]=
  print FINISHED
}
zle -C offer complete-word offer
bindkey -e && bindkey '^I' offer
END

TERM=vt100 zpty shell zsh -f -i
zpty -w shell 'source ./.setup; print SET""UP'
zpty -r shell screen '*SETUP*'
while IFS= read -r line; do
  zpty -w -n shell $'\C-u'$line$'\t'
  zpty -r shell screen '*FINISHED*'
done
zpty -d shell
cat .offered
