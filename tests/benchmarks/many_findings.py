"""Very many findings: in one block, from the push to the second round, or spread over many branches."""

import contextlib

from panelkit.config.load import load_config
from panelkit.findings.replies import Raiser
from panelkit.findings.work import Work, load_cases
from panelkit.git.changes import change_for_range
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.model.review import Finding
from panelkit.store.record import Record
from tests.benchmarks.rigs import Rig, source

# Both seats refuse every marked line, each in its own words, which makes one finding.
# Once the marks are gone they resolve their findings.
SEAT = """
name, found = os.path.basename(folder), list(bugs())
for finding in found:
    finding["title"] = f"{name} doubts `value_{finding['line']}` of {finding['path']}"
    finding["scenario"] = f"With an empty basket, line {finding['line']} gives a wrong total."
reply("DISAGREE", findings=found) if found else judge()
"""
SEATS = ("ann", "bob")
LINES_IN_A_SMALL_FILE = 2


def files_with(lines, mark, one_file):
    """This many marked lines, each between lines that never change."""
    files = {}
    for number in range(lines):
        path = "totals.py" if one_file else f"src/totals{number // LINES_IN_A_SMALL_FILE}.py"
        files[path] = files.get(path, "") + f"# Step {number}\nvalue_{number} = {number}  # {mark}\n"
    return files


def measure(folder, findings, one_file):
    """A sample of each step, by its name."""
    rig = Rig(folder, files=1)
    for seat in SEATS:
        rig.box.script(seat, SEAT)
    rig.box.board(*SEATS)
    rig.repo.panel("install", expect=0)
    samples = {}

    rig.repo.commit(files_with(findings, "BUG", one_file))
    samples["blocked push"] = rig.timed("git", "push", "origin", "HEAD", expect=1)
    assert len(rig.repo.last()["findings"]) == findings
    samples["the same push again"] = rig.timed("git", "push", "origin", "HEAD", expect=1)
    for format in ("text", "json", "markdown", "sarif", "html"):
        samples[f"show as {format}"] = rig.timed("git-panel", "show", "--format", format)
    samples["findings"] = rig.timed("git-panel", "findings")
    half = [f"F{number}" for number in range(1, findings // 2 + 1)]
    samples["dismiss half"] = rig.timed("git-panel", "dismiss", *half, "--reason", "Intended")

    rig.repo.commit(files_with(findings, "still a BUG", one_file))
    samples["second round, refused"] = rig.timed("git", "push", "origin", "HEAD", expect=1)
    rig.repo.commit(files_with(findings, "checked", one_file))
    samples["third round, fixed"] = rig.timed("git", "push", "origin", "HEAD")
    samples["stats"] = rig.timed("git-panel", "stats")
    return samples


FINDINGS_ON_A_BRANCH = 10


def with_refused_branches(folder, branches, path):
    """Each branch adds refused lines to that file, or to one of its own. The gate's own code writes the rows."""
    rig = Rig(folder, files=50).ours()
    start, stream = rig.repo.git("rev-parse", "origin/main"), []
    paths = [path or f"refused{number}.py" for number in range(branches)]
    for number, name in enumerate(paths):
        text = "".join(f"refused_{number}_{line} = {line}\n" for line in range(FINDINGS_ON_A_BRANCH)) + source(0, 0)
        stream.append(f"commit refs/heads/b{number}\ncommitter Test <test@example.invalid> 1700000000 +0000\n")
        stream.append(f"data 6\nChange\nfrom {start}\nM 644 inline {name}\ndata <<END\n{text}END\n")
    rig.repo.git("fast-import", input="".join(stream))

    with rig.box.as_environment(), contextlib.chdir(rig.repo.path):
        repo = Repo.discover()
        config, rows = load_config(repo), []
        with scratch(repo) as git:
            for number, name in enumerate(paths):
                raiser = Raiser(Work(config, git, change_for_range(repo, f"{start}..b{number}")), str(number), "v0", "")
                for line in range(1, FINDINGS_ON_A_BRANCH + 1):
                    words = Finding(severity="blocking", path=name, line=line, title=f"Line {line} of b{number}")
                    rows.append(raiser.raised(words))
        record = Record(config.store)
        record.add(rows)
        assert len(load_cases(record)) == branches * FINDINGS_ON_A_BRANCH
    return rig
