"""A run as terminal text, Markdown, JSON, SARIF or HTML."""

from importlib import import_module

from panelkit.model.decision import Decision

__all__ = ["FORMATS", "render"]

# Each is a module of this package with a `render(decision) -> str`, imported only when it is asked for.
FORMATS = ("json", "markdown", "sarif", "html")


def render(decision: Decision, format: str) -> str:
    """The whole report in one of FORMATS, ending in a newline."""
    text: str = import_module(f"{__name__}.{format}").render(decision)
    return text
