#!/bin/sh
# The one step of action.yml. The current folder is the change under review, so nothing in it is run.
set -eu

refuse() {
	echo "::error title=git panel::$1"
	exit 2
}

# The number of the pull request that this event is about, if any. A merge queue names it only in its branch.
pull_request() {
	python3 -I - "$GITHUB_EVENT_PATH" <<'END'
import json, re, sys

with open(sys.argv[1], "rb") as file:
    event = json.load(file)
queued = re.search(r"/pr-([0-9]+)-[0-9a-f]+$", event.get("merge_group", {}).get("head_ref", ""))
print(queued[1] if queued else event.get("pull_request", event.get("issue", {})).get("number", ""))
END
}

key=${PANEL_ACTION_KEY-}
unset PANEL_ACTION_KEY
event=${GITHUB_EVENT_NAME-}
case $PANEL_ACTION_MODE:$event in
rerun:issue_comment) ;;
rerun:*) refuse 'The mode rerun is for the event issue_comment.' ;;
check:issue_comment | verify:issue_comment | review:issue_comment)
	refuse 'A job that a comment starts reports on the default branch, not on the pull request. Use the mode rerun.'
	;;
check:* | verify:* | review:*)
	case $PANEL_ACTION_BASE in
	*[!0]*) ;;
	*) refuse 'This event names no base commit. Set the input "base", for instance to origin/main.' ;;
	esac
	;;
*) refuse 'The input "mode" must be check, verify, review or rerun.' ;;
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

case $PANEL_ACTION_MODE in
verify)
	set -- verify --fetch -- "$range"
	;;
rerun)
	workflow=${GITHUB_WORKFLOW_REF%%@*}
	set -- ci "--pull-request=$(pull_request)" "--rerun=${workflow##*/}"
	;;
check | review)
	set -- ci --fetch --reports "$reports" ${PANEL_ACTION_BOARD:+"--board=$PANEL_ACTION_BOARD"}
	[ "$PANEL_ACTION_MODE" != check ] || set -- "$@" --receipts
	if [ -n "$key" ]; then
		export PANEL_SIGNING_KEY="$key"
		set -- "$@" --attest
	fi
	number=${GITHUB_TOKEN:+$(pull_request)}
	if [ -n "$number" ]; then
		set -- "$@" "--pull-request=$number"
		[ "$event" != merge_group ] || set -- "$@" --merge-queue
	fi
	set -- "$@" -- "$range"
	;;
esac

# The log quotes commit subjects and reviewers, so the runner must take no line of it for a command.
token=$(python3 -I -c 'import secrets; print(secrets.token_hex())')
echo "::stop-commands::$token"
{ "$program" "$@" 2>&1 && echo 0 >"$work/status" || echo $? >"$work/status"; } | tee "$work/log"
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
