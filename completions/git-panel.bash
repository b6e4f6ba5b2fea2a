# Completes `git-panel`, and `git panel` too: git's own completion calls _git_panel.
_git_panel() {
	local first=0 kind value
	until [[ $first -ge $COMP_CWORD || ${COMP_WORDS[first]} == panel || ${COMP_WORDS[first]} == *git-panel ]]; do
		first=$((first + 1))
	done
	COMPREPLY=()
	while IFS=, read -r kind value; do
		[[ $kind != plain ]] || COMPREPLY+=("$value ")
	done < <(env COMP_WORDS="${COMP_WORDS[*]:first}" COMP_CWORD=$((COMP_CWORD - first)) \
		_GIT_PANEL_COMPLETE=bash_complete git-panel 2>/dev/null)
}

complete -o default -o nospace -F _git_panel git-panel
