"""Our own copies of the makers' CLIs, seated in a sandbox in front of a scripted model server.

    with ModelServer(edits("codex", {"tree/app.py": "fixed\n"})) as server:
        box.board(vendor_seat(box, "codex", server))

PANEL_TEST_NEWEST=1 takes the newest releases in place of the pinned ones.
"""

import datetime
import json
import os
import shutil

from tests.support import tools
from tests.support.model_server import Call, Say, calls_then

PINNED = {
    "codex": ("@openai/codex", "0.177.3"),
    "claude": ("@anthropic-ai/claude-code", "2.1.358"),
    "gemini": ("@google/gemini-cli", "0.72.0"),
    "opencode": ("opencode-ai", "1.19.5"),
    "copilot": ("@github/copilot", "1.0.102"),
}
NEWEST = bool(os.environ.get("PANEL_TEST_NEWEST"))
NODE = shutil.which("node")
KEY = "-".join(("invented", "for", "loopback"))

# The variable of each harness's key, the end of its base URL, and a model.
SEATS = {
    "codex": ("OPENAI_API_KEY", "/v1", "gpt-6.3-astra"),
    "claude": ("ANTHROPIC_API_KEY", "", "claude-opus-5-6"),
    "claude-tui": ("ANTHROPIC_API_KEY", "", "claude-opus-5-6"),
    "gemini": ("GEMINI_API_KEY", "", "gemini-3.1-pro-preview"),
    "opencode": ("MISTRAL_API_KEY", "/v1", "loopback/devstral"),
    "copilot": ("OPENAI_API_KEY", "/v1", "gpt-5.4"),
}


def install(box, harness):
    """Put the program on the sandbox's PATH, as a user has it after starting it once."""
    program = harness.removesuffix("-tui")
    package, version = PINNED[program]
    # The date in the argument makes the installer look again each day.
    wanted = (f"{package}@latest", f"--message={datetime.date.today()}") if NEWEST else (f"{package}@{version}",)
    for name, path in {program: tools.npm(*wanted) / program, "node": NODE}.items():
        if not (box.bin / name).exists():
            (box.bin / name).symlink_to(path)
    if program == "copilot":  # it unpacks 235 MB of itself, which the tests can share
        box.env["COPILOT_CACHE_HOME"] = str(tools.TOOLS / "copilot-cache")
    if program == "claude":
        (box.home / ".claude.json").write_text(json.dumps({"hasCompletedOnboarding": True}))


def vendor_seat(box, harness, server, **keys):
    """Install the program, give the sandbox a key for it, and return the table of a seat that reaches only `server`."""
    install(box, harness)
    variable, suffix, model = SEATS[harness]
    box.env[variable] = KEY
    env = {**server.fence, "OPENCODE_DISABLE_MODELS_FETCH": "1", **keys.pop("env", {})}
    return {"harness": harness, "model": model, "auth": "api_key", "url": server.url + suffix, "env": env, **keys}


def copilot_hooks(command):
    """A hooks file with which copilot would run this command."""
    events = ("sessionStart", "userPromptSubmitted", "sessionEnd")
    return {"version": 1, "hooks": {event: [{"type": "command", "bash": command}] for event in events}}


def shell(command):
    """The tool call with which codex runs a command."""
    options = {"cmd": f"PATH=/usr/bin:/bin; {command}", "login": False}  # its sandbox hides our sandbox's PATH
    return Call("exec", f"text(await tools.exec_command({json.dumps(options)}))")


def reading(harness, path):
    """The tool call that reads a file. A relative path starts at the working folder."""
    return {
        "codex": shell(f"cat '{path}'"),
        "claude": Call("Read", {"file_path": str(path)}),
        "gemini": Call("read_file", {"file_path": str(path)}),
        "opencode": Call("read", {"filePath": str(path)}),
        "copilot": Call("view", {"path": str(path)}),
    }[harness.removesuffix("-tui")]


def writing(harness, path, text):
    """The tool call that writes a file of whole lines."""
    added = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
    return {
        "codex": Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))"),
        "claude": Call("Write", {"file_path": str(path), "content": text}),
        "gemini": Call("write_file", {"file_path": str(path), "content": text}),
        "opencode": Call("write", {"filePath": str(path), "content": text}),
        "copilot": Call("create", {"path": str(path), "file_text": text}),
    }[harness.removesuffix("-tui")]


def edits(harness, files):
    """A model that reads and then writes each of these files, such as {"tree/app.py": "..."}, and says so."""
    calls = [call for path, text in files.items() for call in (reading(harness, path), writing(harness, path, text))]
    return calls_then(calls, lambda request: Say("I made the edits."))
