# What happens between a guide's commands. A guide calls these from a comment: <!-- test: add_refunds -->

commit() {
  git add -A && git commit -qm "$1"
}

add_refunds() {
  git switch -qc refunds && cp "$DEMO/2-bug/shop/refund.py" shop/ && commit "Refund a charge in parts"
}

fix_refunds() {
  cp "$DEMO/3-fix/shop/refund.py" shop/
}

# add_average BRANCH EXPRESSION
add_average() {
  git switch -qc "$1" main
  printf 'def average(prices):\n    return %s\n' "$2" >shop/average.py
  commit "Show the average price"
}

# add_file BRANCH PATH: a harmless commit on a new branch
add_file() {
  git switch -qc "$1" main && mkdir -p "$(dirname "$2")" && echo "# $1" >"$2" && commit "Add $2"
}

# Make the work tree's policy the team's, as if its pull request had been merged.
publish_policy() {
  commit "Set the review policy" && git -c core.hooksPath=/dev/null push -q origin main
}

# Until work in the background has left its line and let go, for a minute at most.
await_news() {
  tries=0
  until ls .git/panel/news/*.txt >/dev/null && ! ls .git/panel/running/*-*; do
    [ $((tries += 1)) -lt 600 ] && sleep 0.1 || return 1
  done
}
