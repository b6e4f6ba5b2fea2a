"""What a rules file says beside its rules: the globs in its front matter, and its `@` imports.

Cursor writes `globs: *.ts`, which is not valid YAML, so no YAML parser is used.
"""

import re

FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?P<keys>[\w#].*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
KEY = re.compile(r"^(\w[\w-]*)[ \t]*:(.*(?:\n(?![\w#]).*)*)", re.MULTILINE)  # with the lines that continue it
GLOB_KEYS = ("applyto", "globs", "paths")  # of Copilot, Cursor and Claude
GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")  # a comma between braces does not end it
BRACES = re.compile(r"\{([^{}]*)\}")
EVERYTHING = {"*", "**", "**/*"}
MAX_GLOBS = 200
CODE = re.compile(r"^[ \t]*(`{3,}+|~{3,}+).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s)*,;#])+)")
TITLE = re.compile(r"\A\s*#.*")


def imports_in(text: str) -> list[str]:
    """What follows each `@`, outside code and comments. Some of it may name a person, and no file."""
    names = IMPORT.findall(COMMENT.sub("", CODE.sub("", text)))
    return [name.replace("\\ ", " ").rstrip(".:!?") for name in names]


def only_imports(text: str) -> bool:
    """Whether there are imports, and beside them only comments and a title."""
    rest, imports = IMPORT.subn("", TITLE.sub("", COMMENT.sub("", text)))
    return imports > 0 and not re.search(r"\w", rest)


def split_front_matter(text: str) -> tuple[tuple[str, ...], str]:
    """The globs, and the text below the front matter. No globs means that the file applies to everything."""
    block = FRONT_MATTER.match(text)
    if not block or not KEY.search(block["keys"]):
        return (), text.strip()
    keys = {key.lower(): value for key, value in KEY.findall(block["keys"])}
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
            for choice in reversed(braces[1].split(",")):
                waiting.append(before + choice.strip() + after)
        else:
            expanded.append(current)
    return expanded
