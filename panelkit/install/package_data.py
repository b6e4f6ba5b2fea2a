"""The files that the wheel carries from outside the package."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def shipped(path: str) -> Path:
    """A path of the source tree: inside the package once built, beside it in an editable install."""
    built = PACKAGE / "_data" / path
    return built if built.exists() else PACKAGE.parent / path
