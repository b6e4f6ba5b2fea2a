from panelkit.spawn import Board, Seat, invoke_board


def sh(script, **keys):
    """A `command` seat that runs a shell script."""
    return Seat("command", command=["sh", "-c", script], **keys)


def leg_of(seat, text="the change", **options):
    return invoke_board(Board("test", [seat]), text, **options).legs[0]


def install(box, name, script):
    """Put a shell script on PATH."""
    (box.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (box.bin / name).chmod(0o755)


def pid_in(path):
    """The process id that a script has written, or None so far."""
    return int(text) if path.exists() and (text := path.read_text()).endswith("\n") else None


class Script:
    """A `spawn` that gives these answers in turn and keeps its prompts. A string is a clean finish."""

    def __init__(self, *answers):
        self.answers, self.prompts = list(answers), []

    def __call__(self, leg, prompt):
        self.prompts.append(prompt)
        answer = self.answers.pop(0)
        return ("OK", answer) if isinstance(answer, str) else answer
