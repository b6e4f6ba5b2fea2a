#compdef git-panel
#description have a board of AI reviewers read a change

# Completes `git-panel`, and `git panel` too: zsh's completion for git calls _git-panel.
_git-panel() {
	local kind value about
	local -a choices
	while IFS= read -r kind && IFS= read -r value && IFS= read -r about; do
		[[ $kind == plain ]] && choices+=("${value//:/\\:}${${about:#_}:+:$about}")
	done < <(env COMP_WORDS="${words[*]}" COMP_CWORD=$((CURRENT - 1)) \
		_GIT_PANEL_COMPLETE=zsh_complete git-panel 2>/dev/null)
	_describe 'git panel' choices || _files
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
	_git-panel "$@"
else
	compdef _git-panel git-panel
fi
