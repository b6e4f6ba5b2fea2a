"""A block of very many findings, from the push to the second round."""

from tests.benchmarks.rigs import Rig

# Both seats refuse every marked line, each in its own words. Once the marks are gone they resolve their findings.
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
    lines, samples = findings // len(SEATS), {}

    rig.repo.commit(files_with(lines, "BUG", one_file))
    samples["blocked push"] = rig.timed("git", "push", "origin", "HEAD", expect=1)
    assert len(rig.repo.last()["findings"]) == findings
    samples["the same push again"] = rig.timed("git", "push", "origin", "HEAD", expect=1)
    for format in ("text", "json", "markdown", "sarif", "html"):
        samples[f"show as {format}"] = rig.timed("git-panel", "show", "--format", format)
    samples["findings"] = rig.timed("git-panel", "findings")
    half = [f"F{number}" for number in range(1, findings // 2 + 1)]
    samples["dismiss half"] = rig.timed("git-panel", "dismiss", *half, "--reason", "Intended")

    rig.repo.commit(files_with(lines, "still a BUG", one_file))
    samples["second round, refused"] = rig.timed("git", "push", "origin", "HEAD", expect=1)
    rig.repo.commit(files_with(lines, "checked", one_file))
    samples["third round, fixed"] = rig.timed("git", "push", "origin", "HEAD")
    samples["stats"] = rig.timed("git-panel", "stats")
    return samples
