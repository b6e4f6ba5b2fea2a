"""What seats and fixers are told about the scripts of findings."""

from collections.abc import Iterable

from panelkit.bundle.instructions import prompt
from panelkit.bundle.quoting import fenced, name
from panelkit.config.schema import ReproTable
from panelkit.model.review import Finding


def script_request(table: ReproTable) -> str:
    setup = []
    if table.link:
        setup.append(f"The checkout also has these, read-only: {', '.join(map(name, table.link))}.")
    if table.hint:
        setup.append(f"The project says how to run it:\n\n{fenced(table.hint)}")
    return prompt("scripts", timeout=f"{table.timeout:g}", setup="\n".join(setup))


def results_request(findings: Iterable[Finding]) -> str:
    return "\n\n".join([prompt("script_results"), *map(_results, findings)])


def _results(finding: Finding) -> str:
    assert finding.repro is not None
    repro = finding.repro
    seen = "shows the defect before the change too" if repro.status == "preexisting" else "did not show the defect"
    paragraphs = [
        f"### The script of {finding.id} {seen}",
        fenced(finding.script, "sh"),
        f"After the change ({repro.head_ending}):",
        fenced(repro.head_output),
        f"Before the change ({repro.base_ending}):",
        fenced(repro.base_output),
    ]
    return "\n\n".join(paragraphs)


def as_a_test(finding: Finding) -> str:
    """For a fixer, the script of a reproduced finding."""
    assert finding.repro is not None
    paragraphs = [
        f"## The test for {finding.id}",
        "This script is run from the root of `tree/`. An attempt in which it still prints `DEFECT:` is turned back.",
        fenced(finding.script, "sh"),
        "It last printed:",
        fenced(finding.repro.head_output),
    ]
    return "\n\n".join(paragraphs)
