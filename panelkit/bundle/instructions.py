"""The prompts, which are the .md files beside this module."""

from functools import cache
from pathlib import Path

from panelkit.model.change import Kind


@cache
def prompt(name: str, **values: object) -> str:
    """A prompt file, with its `$name` placeholders filled in."""
    text = (Path(__file__).with_name("prompts") / f"{name}.md").read_text(encoding="utf-8")
    for key, value in values.items():
        text = text.replace(f"${key}", str(value))
    return text.strip()


def instructions(kind: Kind) -> str:
    """What to judge, then how to answer. Approvals are keyed by this text, so an edit here asks every seat again."""
    return f"{prompt('document' if kind == 'document' else 'review')}\n\n{prompt('answer')}\n"
