"""A scripted reviewer, run as a `command` seat with its own folder as the argument.

It keeps each prompt there. By default it refuses where the diff adds a line that holds BUG.
A `script.py` in the folder replaces that, and can use `prompt`, `folder`, `call` (1, 2, ...), `reply` and `judge`.
"""

import json
import os
import re
import sys
import time

folder = sys.argv[1]
prompt = sys.stdin.buffer.read().decode()
with open(f"{folder}/{time.time_ns()}.tmp", "wb") as kept:
    kept.write(prompt.encode())
os.rename(kept.name, kept.name.removesuffix("tmp") + "prompt")
call = sum(name.endswith(".prompt") for name in os.listdir(folder))


def reply(verdict, **block):
    print("I read the change.\n```json\n" + json.dumps(block) + "\n```")
    print(*re.findall(r"^Bundle code: \w{8}$", prompt, re.M)[-1:])
    print(verdict)


def bugs():
    path, number = None, 0
    for line in prompt.split("\n"):
        if line.startswith("+++ b/"):
            path = line[6:]
        elif hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif path and line.startswith(("+", " ")):
            if line.startswith("+") and "BUG" in line:
                yield {"severity": "blocking", "path": path, "line": number, "title": f"A defect in {path}"}
            number += 1


def judge():
    if findings := list(bugs()):
        reply("DISAGREE", findings=findings)
    else:
        met = dict.fromkeys(re.findall(r"^- (A\d+): ", prompt, re.M), "met")
        reply("AGREE", findings=[], criteria=met, resolved=sorted(set(re.findall(r"\bF\d+\b", prompt))))


if os.path.exists(f"{folder}/script.py"):
    with open(f"{folder}/script.py") as script:
        exec(script.read())
else:
    judge()
