# What the shims share. `git panel install` copies it into each, with its own settings,
# so an installed shim is one file that depends on nothing but `git-panel hook NAME`.

# settings
program=git-panel
options=''
kept=''
framework=''
arguments=''
# end of settings

here=${0%/*}

quote() {
	printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}

# The hook that was here before lives under its own name in a folder beside this one. Links to
# its old neighbours make that folder look like home to a hook that goes by its own path.
has_kept_hook() {
	[ -n "$kept" ] && [ -d "$here/../$kept.before-panel" ] || return 1
	kept_hook=$here/../$kept.before-panel/$hook
	for entry in "$here"/* "$here"/.[!.]*; do
		case $entry in *.sample | */"$hook") continue ;; esac
		link=${kept_hook%/*}/${entry##*/}
		[ ! -e "$entry" ] || [ -e "$link" ] || [ -L "$link" ] || ln -s "../$kept/${entry##*/}" "$link"
	done
	# Or lefthook sets our shims aside when its configuration changes. In two pieces, because it
	# takes any file that holds its name in capitals for its own, and deletes it.
	export "LEFT""HOOK_NO_AUTO_INSTALL=1"
	[ -x "$kept_hook" ] && ! [ "$kept_hook" -ef "$0" ]
}

run_kept_hook() {
	if has_kept_hook; then "$kept_hook" "$@" || exit; fi
}

# Git sends the refs once, and both the kept hook and the panel must read all of them.
run_kept_hook_with_refs() {
	has_kept_hook || return 0
	run_with_refs without_lfs_upload "$kept_hook" "$@"
}

# The panel uploads the files of Git LFS, once the push has passed.
without_lfs_upload() {
	GIT_LFS_SKIP_PUSH=1 "$@"
}

run_with_refs() {
	refs=$(cat) || exit
	{ [ -z "$refs" ] || printf '%s\n' "$refs"; } | "$@" || exit
	[ -z "$refs" ] || exec <<EOF
$refs
EOF
}

program_is_gone() {
	trap - EXIT
	case $0 in
	/*) shim=$0 ;;
	*) shim=$PWD/$0 ;;
	esac
	if [ "${here%/panel-hooks/config}" != "$here" ]; then
		removal="git config --remove-section hook.git-panel-$hook"
	elif [ -n "$kept" ]; then
		removal="mv $(quote "${shim%/*}/../$kept.before-panel/$hook") $(quote "$shim")"
	else
		removal="rm $(quote "$shim")"
	fi
	printf '%s\n' >&2 \
		"panel: blocked, because the $hook hook cannot start $program" \
		"  to repair it, install git-panel again and run:  git panel install${options:+ $options}" \
		"  to remove the hook:  $removal"
	exit 3
}

# A virtual environment that is seen from another machine has its scripts, but not their Python.
can_start() {
	[ -f "$1" ] && [ -x "$1" ] || return 1
	IFS=' 	' read -r first_word _ <"$1"
	case $first_word in '#!/'*) [ -x "${first_word#??}" ] ;; esac
}

# One clone can be used from a host and from a container, each with a git-panel of its own.
choose_program() {
	can_start "$program" && return
	on_path=$(command -v git-panel) && can_start "$on_path" && program=$on_path
}

calls_panel() {
	[ -f "$1" ] || return 1
	while IFS= read -r row || [ -n "$row" ]; do
		case $row in '# git-panel shim, '* | *'/panel-hooks/'*) return 0 ;; esac
	done <"$1"
	return 1
}

# A tool that writes over one of our hooks would otherwise switch that part of the gate off in silence.
repair_other_hooks() {
	[ -z "$framework" ] || return 0 # the other hooks are the framework's
	folder=${PANEL_HOOKS_FOLDER:-$here}
	unset PANEL_HOOKS_FOLDER
	for other in pre-push pre-merge-commit pre-commit; do
		[ -f "$folder/$other" ] && [ ! -f "$here/../panel-hooks/config/$other" ] || continue
		if ! calls_panel "$folder/$other" && ! calls_panel "$folder/$other.legacy"; then
			choose_program && "$program" install --repair </dev/null >&2
			return 0
		fi
	done
}

# How background work has ended. The folder of a linked worktree lies two levels below the clone's.
tell_news() {
	clone=${GIT_DIR:-.git}
	[ ! -f "$clone/commondir" ] || clone=$clone/../..
	for news in "$clone"/panel/news/*.txt; do
		if [ -f "$news" ] && [ ! -L "$news" ]; then cat "$news" >&2 && rm -f "$news"; fi
	done
}

# exec, so that a signal from git reaches the review. Where exec fails, dash runs the trap and bash goes on.
run_panel() {
	case $(tail -n 1 "$0") in
	'# End of the shim.'*) ;;
	*) choose_program && run_with_refs "$program" hook "$hook" "$@" && return ;; # somebody's lines follow
	esac
	trap program_is_gone EXIT
	[ -z "${BASH_VERSION-}" ] || shopt -s execfail
	choose_program && exec "$program" hook "$hook" "$@"
	program_is_gone
}
