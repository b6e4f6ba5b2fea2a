# Stands in for a maker's CLI by playing back a transcript. $plays is the folder that StandIn filled.
case " $* " in
  *" --help "*) play=$plays/help ;;
  *" --version "*) play=$plays/version ;;
  *" status "* | " models "* | " --headless "*) play=$plays/login ;;
  *)
    play=$plays/review
    printf '%s\0' "$@" >"$plays/argv"
    env >"$plays/env"
    cat >"$plays/stdin"
    ;;
esac

telemetry=$GEMINI_TELEMETRY_OUTFILE
if [ -n "$COPILOT_HOME" ]; then
  mkdir -p "$COPILOT_HOME/session-state/played"
  telemetry=$COPILOT_HOME/session-state/played/events.jsonl
fi
[ -s "$play.telemetry" ] && cat "$play.telemetry" >"$telemetry"
[ -s "$play.stderr" ] && cat "$play.stderr" >&2
read -r code <"$play.code"

if [ "$1" = --settings ]; then # the interactive claude, which needs a terminal, speaks through hooks and stays
  : </dev/tty
  hook=${2#*'"command": "'}
  while IFS= read -r event; do
    printf %s "$event" | sh -c "${hook%%\"*}"
    sleep 0.01 # reports are ordered by their files' times, which are coarse
  done <"$play.stdout"
  [ "$code" = 0 ] && code=hang
elif [ -s "$play.stdout" ]; then
  cat "$play.stdout"
fi

[ "$code" = hang ] && exec sleep 600
exit "$code"
