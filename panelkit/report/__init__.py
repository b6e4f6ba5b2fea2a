"""A run as terminal text, Markdown, JSON, SARIF or HTML."""

from importlib import import_module

from panelkit.model.decision import Decision
from panelkit.report.escape import as_json

# The last three are modules of this package with a `render(decision) -> str`, imported only when they are asked for.
FORMATS = ("json", "markdown", "sarif", "html")


def render(decision: Decision, format: str) -> str:
    """The whole report in one of FORMATS, ending in a newline."""
    if format == "json":
        return as_json(decision)
    text: str = import_module(f"{__name__}.{format}").render(decision)
    return text
