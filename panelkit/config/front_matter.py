"""The globs at the top of a rules file: Copilot's `applyTo`, Cursor's `globs` and Claude's `paths`.

Cursor writes `globs: *.ts`, which is not valid YAML, so no YAML parser is used.
"""

import re

FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?P<keys>[\w#].*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
KEY = re.compile(r"^(\w[\w-]*)[ \t]*:(.*(?:\n(?![\w#]).*)*)", re.MULTILINE)  # with the lines that continue it
GLOB_KEYS = ("applyto", "globs", "paths")
GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")  # a comma between braces does not end it
BRACES = re.compile(r"\{([^{}]*)\}")
EVERYTHING = {"*", "**", "**/*"}
MAX_GLOBS = 200


def split_front_matter(text: str) -> tuple[tuple[str, ...], str]:
    """The globs, and the text below the front matter. No globs means that the file applies to everything."""
    block = FRONT_MATTER.match(text)
    keys = {key.lower(): value for key, value in KEY.findall(block["keys"])} if block else {}
    if not block or not keys:
        return (), text.strip()
    globs = []
    for key in GLOB_KEYS:
        globs += _globs(keys.get(key, ""))
    always = keys.get("alwaysapply", "").strip(" \n\"'").lower().startswith("true")
    if always or EVERYTHING.intersection(globs) or len(globs) > MAX_GLOBS:
        globs = []
    return tuple(globs), text[block.end() :].strip()


def _globs(value: str) -> list[str]:
    """Read `a, b`, `"a,b"`, `[a, b]` or a list with dashes."""
    value = re.sub(r"(^|\s)#.*", "", value).strip().lstrip(">|")
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    globs = []
    for item in GLOB.findall(value):
        glob = item.strip().removeprefix("- ").strip(" \"'")
        if glob not in ("", "-", "null", "~") and not glob.startswith("!"):
            globs += _expand_braces(glob)
    return globs


def _expand_braces(glob: str) -> list[str]:
    """`*.{ts,tsx}` is `*.ts` and `*.tsx`. It stops early once there are too many."""
    waiting = [glob]
    expanded: list[str] = []
    while waiting and len(expanded) <= MAX_GLOBS:
        current = waiting.pop()
        if braces := BRACES.search(current):
            before, after = current[: braces.start()], current[braces.end() :]
            waiting += [before + choice.strip() + after for choice in reversed(braces[1].split(","))]
        else:
            expanded.append(current)
    return expanded
