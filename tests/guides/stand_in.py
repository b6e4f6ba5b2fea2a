"""The `codex` and `claude` of the guides: a script that speaks as those CLIs do, and knows two findings.

`codex` finds the bug in the demo's refunds. `claude` raises a false alarm, and withdraws it on a reply.
A file `~/NAME.down` makes a seat fail with the text in it.
"""

import json
import re
import sys
from pathlib import Path

TRANSCRIPTS = Path(__file__).parents[2] / "fixtures/transcripts"
BUG = {
    "severity": "blocking",
    "path": "shop/refund.py",
    "line": 5,
    "title": "A refund can exceed the charge",
    "scenario": "After two refunds of 40 on a charge of 100, a third one is paid.",
}
FALSE_ALARM = {
    "severity": "blocking",
    "path": "shop/average.py",
    "line": 2,
    "title": "An empty basket divides by zero",
    "scenario": "average([]) raises ZeroDivisionError.",
}


def review(name, prompt):
    findings = []
    if name == "codex" and re.search(r"^\+.*max\(earlier", prompt, re.M):
        findings.append(BUG)
    if name == "claude" and re.search(r"^\+.*/ len\(prices", prompt, re.M) and "empty basket at" not in prompt:
        findings.append(FALSE_ALARM)
    block = {
        "findings": findings,
        "criteria": dict.fromkeys(re.findall(r"^- (A\d+): ", prompt, re.M), "met"),
        "resolved": [] if findings else sorted(set(re.findall(r"\bF\d+\b", prompt))),
    }
    prose = "I found a defect." if findings else "I see no defect."
    code = re.findall(r"^Bundle code: \w{8}$", prompt, re.M)[-1:]
    return "\n".join([prose, "```json", json.dumps(block), "```", *code, "DISAGREE" if findings else "AGREE"])


def events(name, text, error):
    if name == "claude":
        return [{"type": "result", "is_error": bool(error), "result": error or text}]
    if error:
        return [{"type": "turn.failed", "error": {"message": error}}]
    return [{"type": "item.completed", "item": {"type": "agent_message", "text": text}}, {"type": "turn.completed"}]


def main(name, *arguments):
    down = Path.home() / f"{name}.down"
    error = down.read_text().strip() if down.exists() else ""
    if "--help" in arguments:
        print((TRANSCRIPTS / name / "help-new.txt").read_text())
    elif "--version" in arguments:
        print({"codex": "codex-cli 0.177.3", "claude": "2.1.358 (Claude Code)"}[name])
    elif "status" in arguments:
        print("Logged in using ChatGPT", file=sys.stderr)
    else:
        for event in events(name, review(name, sys.stdin.read()), error):
            print(json.dumps(event))
        sys.exit(bool(error))


main(*sys.argv[1:])
