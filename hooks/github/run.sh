#!/bin/sh
# The one step of action.yml. The current folder is the change under review, so nothing in it is run.
set -eu

refuse() {
	echo "::error title=git panel::$1"
	exit 2
}

case $PANEL_ACTION_MODE in
verify | review) ;;
*) refuse 'The input "mode" must be verify or review.' ;;
esac
case $PANEL_ACTION_BASE in
*[!0]*) ;;
*) refuse 'This event names no base commit. Set the input "base", for instance to origin/main.' ;;
esac

work=$(mktemp -d "$RUNNER_TEMP/git-panel.XXXXXX")
range=$PANEL_ACTION_BASE..$PANEL_ACTION_HEAD
reports=$work/reports
program=$PANEL_ACTION_PROGRAM
if [ -z "$program" ]; then
	# -I, or Python would import a venv.py or a pip/ that the change holds.
	python3 -I -m venv "$work/venv"
	"$work/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH/../.."
	program=$work/venv/bin/git-panel
fi

if [ "$PANEL_ACTION_MODE" = verify ]; then
	set -- verify --fetch
else
	set -- ci --reports "$reports" ${PANEL_ACTION_BOARD:+"--board=$PANEL_ACTION_BOARD"}
fi

# The log quotes commit subjects and reviewers, so the runner must take no line of it for a command.
token=$(python3 -I -c 'import secrets; print(secrets.token_hex())')
echo "::stop-commands::$token"
{ "$program" "$@" -- "$range" 2>&1 && echo 0 >"$work/status" || echo $? >"$work/status"; } | tee "$work/log"
echo "::$token::"
status=$(cat "$work/status")

if [ -f "$reports/annotations.txt" ]; then
	cat "$reports/annotations.txt"
	cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
	printf 'sarif=%s\nreports=%s\n' "$reports/report.sarif" "$reports" >>"$GITHUB_OUTPUT"
else
	{ printf '## git panel\n\n' && sed 's/^/    /' "$work/log"; } >>"$GITHUB_STEP_SUMMARY"
	[ "$status" = 0 ] || echo "::error title=git panel::The change did not pass. The job summary says why."
fi
exit "$status"
