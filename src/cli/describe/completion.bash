# _lode_syntax COMMAND sets `operands`, and `takes` for each option: its choices, or FILE, FOLDER, FLAG or nothing.
_lode() {
  local -A takes=()
  local current=$2 command='' operands='' offer='' option='' word at=1
  while ((at < COMP_CWORD)) && ! _lode_syntax "$command"; do command+=${command:+ }${COMP_WORDS[at++]}; done
  if _lode_syntax "$command"; then
    # Bash makes three words of --option=value.
    for word in "${COMP_WORDS[@]:at:COMP_CWORD-at}"; do
      if [[ $option ]]; then
        [[ $word == = ]] || option=''
      elif [[ $word == -?* ]]; then
        [[ ${takes[$word]-FLAG} == FLAG ]] || option=$word
      elif [[ $operands != FILE ]]; then
        operands=''
      fi
    done
    if [[ $option ]]; then
      offer=${takes[$option]}
    elif [[ $current == -* ]]; then
      offer="${!takes[*]} --help --version"
    else
      offer=$operands
    fi
  elif [[ $current == -* ]]; then
    offer='--help --version'
  else
    while read -r word; do
      if [[ $word == "${command:+$command }"* ]]; then word=${word#"${command:+$command }"} offer+=" ${word%% *}"; fi
    done < <(_lode_commands)
  fi
  COMPREPLY=()
  case $offer in
    FILE) compopt -o default ;;
    FOLDER) compopt -o dirnames ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$current") ;;
  esac
}
complete -F _lode lode
