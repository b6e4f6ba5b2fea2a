# Read by the line that `git panel install` asks for in a hook that it cannot replace; `$panel` is the shim.
# It runs in that hook's own shell so that it can hand the refs back to the commands that follow.
case $panel in
*/pre-push | */pre-receive) panel_refs=$(cat) || exit ;;
*) panel_refs='' ;;
esac
{ [ -z "$panel_refs" ] || printf '%s\n' "$panel_refs"; } | PANEL_HOOKS_FOLDER=${0%/*} "$panel" "$@" || exit
[ -z "$panel_refs" ] || exec <<EOF
$panel_refs
EOF
