"""Quoting text and file names, so that they cannot pass for instructions in the bundle."""

import json
import re


def fenced(text: str, language: str = "text") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * (1 + max(map(len, re.findall("``+", text)), default=2))
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def name(path: str) -> str:
    """A file name on one line: as it is, or as a JSON string where it holds something unprintable."""
    return path if path.isprintable() and '"' not in path else json.dumps(path, ensure_ascii=not path.isprintable())
