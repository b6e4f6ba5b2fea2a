"""What seats are told: the .md files in prompts/, and quoting, so that no text or file name passes for one of them."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from panelkit.config.schema import ReproTable
from panelkit.model.change import Kind
from panelkit.model.review import Finding


def prompt(name: str, **values: object) -> str:
    """A prompt file, with its `$name` placeholders filled in."""
    text = (Path(__file__).with_name("prompts") / f"{name}.md").read_text(encoding="utf-8")
    for key, value in values.items():
        text = text.replace(f"${key}", str(value))
    return text.strip()


@cache
def instructions(kind: Kind) -> str:
    """What to judge, then how to answer. Approvals are keyed by this text, so an edit here asks every seat again."""
    return f"{prompt('document' if kind == 'document' else 'review')}\n\n{prompt('answer')}\n"


def fenced(text: str, language: str = "text") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * (1 + max(map(len, re.findall("``+", text)), default=2))
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def name(path: str) -> str:
    """A file name on one line: as it is, or as a JSON string where it holds something unprintable."""
    if path.isprintable() and '"' not in path:
        return path
    import json  # a passed push imports this module, and nothing else that needs json

    return json.dumps(path, ensure_ascii=not path.isprintable())


# What seats and fixers are told about the scripts of findings.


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
