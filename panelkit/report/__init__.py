"""A run as terminal text, Markdown, JSON, SARIF or HTML."""

from importlib import import_module

from panelkit.model.decision import Decision

__all__ = ["FORMATS", "render"]

# Each of these modules has a `render(decision) -> str`, and is imported only when it is asked for.
_MODULES = {"json": "document", "markdown": "markdown", "sarif": "sarif", "html": "page"}

FORMATS = tuple(_MODULES)


def render(decision: Decision, format: str) -> str:
    """The whole report in one of FORMATS, ending in a newline."""
    text: str = import_module(f"{__name__}.{_MODULES[format]}").render(decision)
    return text
