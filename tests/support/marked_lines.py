"""A script for reviewer.py. It refuses a marked line only if it is shown that line, or its own finding about it.

Where its folder has a file `forgetful`, it overlooks the line at first sight, and notes those that it raises.
"""

SCRIPT = r"""
if os.path.exists(folder + "/down"):
    sys.exit("error: 503 Service Unavailable")
in_tree = {}
for place, _, names in os.walk("tree"):
    for name in names:
        path = os.path.join(place, name)
        for number, line in enumerate(open(path), 1):
            for mark in re.findall(r"BUG\d+", line):
                in_tree[mark] = {"severity": "blocking", "path": path[5:], "line": number, "title": mark}
section = prompt.partition("## Open findings")[2].partition("\n## ")[0]
earlier = dict(re.findall(r"^(F\d+) .*: (BUG\d+) \(", section, re.M))
shown = set(earlier.values())
if not os.path.exists(folder + "/forgetful"):
    shown.update(re.findall(r"^\+.*(BUG\d+)", prompt, re.M))
findings = [finding for mark, finding in in_tree.items() if mark in shown]
with open(folder + "/raised", "a") as raised:
    raised.write("".join(finding["title"] + "\n" for finding in findings))
resolved = [name for name, mark in earlier.items() if mark not in in_tree]
met = dict.fromkeys(re.findall(r"^- (A\d+): ", prompt, re.M), "met")
reply("DISAGREE" if findings else "AGREE", findings=findings, resolved=resolved, criteria=met)
"""
