"""Reading `/panel` commands from a comment."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

VERBS = ("dismiss", "later", "reply")
START = re.compile(r" {0,3}/panel(?:\s|$)", re.I)
COMMAND = re.compile(r"\s*/panel\s+(?P<verb>\w+)(?P<ids>(?:[\s,]+F[0-9]+\b)++)[:,]?(?P<text>.*)", re.I | re.S)


class Command(NamedTuple):
    verb: str
    ids: list[str]
    text: str


def command_texts(body: str) -> list[str]:
    """The text of each command. A command starts a line of a plain paragraph: one in a quote, a list or code is none.

    It goes on to the end of its paragraph, and a reply goes on to the next command, as it may need code to argue with.
    """
    lines = re.split(r"\r\n|\r|\n", body.removeprefix("\ufeff"))
    paragraph_ends = {}  # by the line on which a command starts
    for token in MarkdownIt("commonmark").parse("\n".join(lines)):
        if token.type == "paragraph_open" and token.level == 0 and token.map:
            for number in range(*token.map):
                if START.match(lines[number]):
                    paragraph_ends[number] = token.map[1]
    starts = list(paragraph_ends)
    texts = []
    for start, following in zip(starts, [*starts[1:], len(lines)], strict=False):
        is_reply = lines[start].lower().split()[1:2] == ["reply"]
        end = following if is_reply else min(following, paragraph_ends[start])
        texts.append("\n".join(lines[start:end]).strip())
    return texts


def parse_command(text: str) -> Command | None:
    """None where the verb, the finding or the words are missing."""
    found = COMMAND.fullmatch(text)
    if not found or found["verb"].lower() not in VERBS or not found["text"].strip():
        return None
    ids = dict.fromkeys(re.findall(r"F[0-9]+", found["ids"].upper()))
    return Command(found["verb"].lower(), list(ids), found["text"].strip())
