"""What a real CLI printed, kept as a plain file: a line on how it ended, then one section for each stream.

`StandIn` puts a program on PATH that plays such a file back: see playback.sh.
"""

import re
import shlex
from pathlib import Path

from tests.support.sandbox import FIXTURES

PLAYBACK = Path(__file__).with_name("playback.sh")


def path_of(harness, name):
    return FIXTURES / "transcripts" / harness / f"{name}.txt"


def save(harness, name, done, telemetry=""):
    sections = {"stdout": done.stdout, "stderr": done.stderr, "telemetry": telemetry}
    body = "".join(f"--- {title}\n{text.rstrip()}\n" for title, text in sections.items() if text.strip())
    path_of(harness, name).parent.mkdir(parents=True, exist_ok=True)
    path_of(harness, name).write_text(f"{done.ended} {done.returncode}\n{body}", "utf-8")


def load(harness, name):
    text = path_of(harness, name).read_text("utf-8")
    head, *rest = re.split(r"^--- (stdout|stderr|telemetry)\n", text, flags=re.M)
    ended, code = head.split()
    return {"code": code if ended == "exit" else "hang", **dict(zip(rest[::2], rest[1::2], strict=True))}


class StandIn:
    """`changes` alter the review's transcript. `login` is what the login probe gets: by default, nothing clear."""

    def __init__(self, box, harness, name="approval", login=None, **changes):
        self.folder = box.root / "stand-in"
        self.folder.mkdir(exist_ok=True)
        plays = {
            "review": {**load(harness, name), **changes},
            "help": load(harness, "help-old" if name == "old" else "help-new"),
            "login": login or {"code": 2},
            "version": {"stdout": "the program 1.2.3\n"},
        }
        for kind, play in plays.items():
            for part, content in {"code": 0, **play}.items():
                (self.folder / f"{kind}.{part}").write_text(str(content), "utf-8")
        self.program = box.bin / harness.removesuffix("-tui")
        self.program.write_text(f"#!/bin/sh\nplays={shlex.quote(str(self.folder))}\n{PLAYBACK.read_text()}")
        self.program.chmod(0o755)

    @property
    def call(self):
        """The `argv`, `env` and `stdin` of the last review, or None."""
        if not (self.folder / "argv").exists():
            return None
        argv, env, stdin = ((self.folder / name).read_text("utf-8") for name in ("argv", "env", "stdin"))
        return {"argv": argv.split("\0"), "env": dict(line.split("=", 1) for line in env.splitlines()), "stdin": stdin}
