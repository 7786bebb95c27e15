# shellcheck shell=bash
# Bash completion for ktr, which itself says what may come next.

# Bash breaks words at colons, which probes and events are full of. So this splits the line anew,
# without quotes, into `words`, and sets `typed` to the tail that readline is going to replace.
_ktr_split() {
	local line=${COMP_LINE:0:COMP_POINT} word='' letter escaped='' begun='' i
	for ((i = 0; i < ${#line}; i++)); do
		letter=${line:i:1}
		typed+=$letter
		if [[ $escaped ]]; then
			word+=$letter escaped=''
		elif [[ $letter == "\\" && $quote != "'" ]]; then
			escaped=1
		elif [[ $quote ]]; then
			if [[ $letter == "$quote" ]]; then quote=''; else word+=$letter; fi
		elif [[ $letter == [\'\"] ]]; then
			quote=$letter typed='' begun=1
		elif [[ $letter == [[:space:]] ]]; then
			[[ $word$begun ]] && words+=("$word")
			word='' typed='' begun=''
		else
			word+=$letter
			[[ $letter == [:=] && $COMP_WORDBREAKS == *"$letter"* ]] && typed=''
		fi
	done
	words+=("$word")
}

# Completes the program's own command line, which is the last $1 words.
_ktr_program() {
	if ! declare -F _command_offset >/dev/null; then
		compopt -o default
		(($1 > 1)) || mapfile -t COMPREPLY < <(compgen -c -- "${words[-1]}")
		return
	fi
	# Counts whole words back from the cursor, since COMP_WORDS holds their pieces.
	local left=$1 at=$COMP_CWORD line=${COMP_LINE:0:COMP_POINT}
	line=${line%"${COMP_WORDS[at]}"}
	while ((at > 1)); do
		[[ $line != *[[:space:]] ]] || ((--left)) || break
		((at--))
		line=${line%"${COMP_WORDS[at]}"*}
	done
	_command_offset "$at"
}

_ktr() {
	local words=() typed='' quote='' lines line rest
	_ktr_split
	mapfile -t lines < <("${words[0]/#\~/$HOME}" complete "${words[@]:1}" 2>/dev/null)
	COMPREPLY=()
	case ${lines[0]:-} in
	command*) _ktr_program $((${#words[@]} - ${lines[0]#command })) ;;
	files) compopt -o default ;;
	folders) compopt -o dirnames ;;
	esac
	for line in "${lines[@]:1}"; do
		line=${line%%$'\t'*}
		rest=${line:${#words[-1]}}
		[[ $quote || -z $rest ]] || { printf -v rest %q "_$rest" && rest=${rest#_}; }
		COMPREPLY+=("$typed$rest")
		[[ $line != *[:/] ]] || compopt -o nospace
	done
}

complete -F _ktr ktr
