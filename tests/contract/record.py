"""Record fixtures/transcripts/ anew from the real programs: python -m tests.contract.record [HARNESS...]"""

import re
import socket
import sys
import tempfile
from dataclasses import replace
from unittest import mock

from panelkit.spawn import Board, Seat, invoke_board
from panelkit.spawn.harnesses import Harnesses
from tests.contract.scenarios import SCENARIOS
from tests.support import tools, transcripts
from tests.support.model_server import ModelServer, Say, agree, calls_then
from tests.support.sandbox import Sandbox
from tests.support.vendors import PINNED, SEATS, reading, vendor_seat

OLD = {"codex": "0.50.0", "claude": "2.0.14", "gemini": "0.10.0", "opencode": "1.0.0", "copilot": "0.0.369"}


def resumed(request):
    return Say("AGREE") if "too high" in request.text else Say("The total is one too high.\nDIS", "length")


def scrubbed(done, box):
    def scrub(text):
        text = text.replace(str(box.root), "/sandbox").replace(str(tools.TOOLS), "/tools")
        text = re.sub(r"[\w/.-]*panel-leg-[\w-]{8}", "/sandbox/leg", text)
        text = re.sub(r'^{"type":"session.skills_loaded".*\n', "", text, flags=re.M)  # long, and its maker's words
        return re.sub(r"^ +at .*\n", "", text, flags=re.M)

    return replace(done, stdout=scrub(done.stdout), stderr=scrub(done.stderr))


def record(harness, name, script, old=False, **keys):
    kind = type(Harnesses()(harness))
    launch = kind.launch

    def recording(self, call):
        done, log = launch(self, call), call.scratch / "telemetry.json"
        records = re.findall(r"^\{\n.*?^\}\n", log.read_text() if log.exists() else "", re.M | re.S)
        telemetry = "".join(it for it in records if '"event.name": "gemini_cli.api_response"' in it)
        telemetry = re.sub(r'^  "resource": \{\n.*?^  \},\n', "", telemetry, flags=re.M | re.S)  # about this machine
        for session in call.scratch.glob("copilot-home/session-state/*/events.jsonl"):
            telemetry += "".join(line for line in session.read_text().splitlines(True) if "usage_record" in line[:40])
        transcripts.save(harness, name, scrubbed(done, box), telemetry)
        if old or name == "approval":
            transcripts.save(
                harness, f"help-{'old' if old else 'new'}", scrubbed(self.query(call, *self.help_arguments), box)
            )
        return done

    with tempfile.TemporaryDirectory() as root, ModelServer(script) as server:
        box = Sandbox(root)
        seat = Seat(**vendor_seat(box, harness, server, **keys))
        if old:
            program = harness.removesuffix("-tui")
            (box.bin / program).unlink()
            (box.bin / program).symlink_to(tools.npm(f"{PINNED[program][0]}@{OLD[program]}") / program)
        with box.as_environment(), mock.patch.object(kind, "launch", recording):
            (leg,) = invoke_board(Board("one", [seat]), "A change.\nBundle code: 0123abcd\n").legs
    print(harness, name, leg.status, leg.detail or "", flush=True)


def record_all(harness):
    for name, scenario in SCENARIOS.items():
        record(harness, name, scenario.script)
    record(harness, "after-reading", calls_then([reading(harness, "review-bundle.md")]))
    record(harness, "old", agree, old=True)
    if harness.startswith(("claude", "copilot")):
        record(harness, "resumed", resumed)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        record(harness, "offline", agree, url=f"http://127.0.0.1:{deaf.getsockname()[1]}")


if __name__ == "__main__":
    for wanted in sys.argv[1:] or SEATS:
        record_all(wanted)
