"""Write blocked-push.svg from a real run of the demo in a terminal: python docs/make_picture.py"""

import io
import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

TARGET = Path(__file__).with_name("blocked-push.svg")
COLUMNS = 96
PALETTE = [0x12151A, 0xFF8D8A, 0x62CF82, 0xE5B653, 0x7AB4FF, 0xD2A8FF, 0x76D6E6, 0xE3E7ED]


def run_demo() -> str:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, COLUMNS))
    output = b""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "TERM": "xterm", "LANG": "C.UTF-8"}
        program = Path(sys.executable).with_name("git-panel")
        with subprocess.Popen([program, "demo"], stdin=theirs, stdout=theirs, stderr=theirs, env=env):
            os.close(theirs)
            with suppress(OSError):  # how Linux ends a terminal's output
                while chunk := os.read(ours, 4096):
                    output += chunk
    return output.decode().replace("\r\n", "\n")


def blocked_push(output: str) -> Text:
    """The first push as the screen shows it at its end, when the live lines have been erased."""
    found = re.search(r"(\$ git push[^\n]*\n)(.*?error: failed to push[^\n]*)", output, re.S)
    if not found:
        sys.exit(f"the demo's push was not blocked:\n{output}")
    return Text.from_ansi(found[1] + found[2].rpartition("\x1b[2K")[2])


def as_svg(text: Text) -> str:
    colours = [(rgb >> 16, rgb >> 8 & 255, rgb & 255) for rgb in PALETTE]
    console = Console(file=io.StringIO(), width=COLUMNS, record=True)
    console.print(text)
    svg = console.export_svg(title="", theme=TerminalTheme(colours[0], colours[-1], colours), unique_id="push")
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.S)  # the picture loads nothing
    return re.sub(r"\s+\n", "\n", svg).replace("Fira Code", "Menlo, DejaVu Sans Mono")


if __name__ == "__main__":
    TARGET.write_text(as_svg(blocked_push(run_demo())), encoding="utf-8")
