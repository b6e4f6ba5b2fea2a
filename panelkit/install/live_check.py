"""A tiny real review, held to the gate's own instructions and proof of reading."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from panelkit.bundle.instructions import instructions
from panelkit.bundle.rendering import BundleInputs, add_bundle_code, render
from panelkit.bundle.splitting import Piece
from panelkit.gate.seat_replies import invalid_approval_reason
from panelkit.install.doctor_seats import SeatStatus, with_fallbacks
from panelkit.model.change import FileChange
from panelkit.model.review import Notes
from panelkit.report.phrases import duration
from panelkit.spawn import Board, Seat, invoke_board
from panelkit.spawn.traits import HARNESSES

FILE, LINE = "hello.py", 'print("Hello")\n'
PATCH = f"diff --git a/{FILE} b/{FILE}\n--- /dev/null\n+++ b/{FILE}\n@@ -0,0 +1 @@\n+{LINE}"


def ask_each(seats: Sequence[Seat], statuses: Sequence[SeatStatus]) -> None:
    """Add each seat's answer to its status. Either verdict shows that it works."""
    added = FileChange(path=FILE, reviewed=True, status="added", added=1, removed=0)
    bundle = add_bundle_code(render(BundleInputs(Notes(), [], [], [], [added]), [Piece(FILE, PATCH)]))
    with tempfile.TemporaryDirectory(prefix="panel-live-", ignore_cleanup_errors=True) as scratch:
        result = invoke_board(
            Board("live", [seat for seat, _ in with_fallbacks(seats)]),
            bundle,
            instructions=instructions("range"),
            workspace=lambda seat: _workspace(Path(scratch, seat.name)),
            check=lambda seat, text: invalid_approval_reason(seat, text, [bundle], (), ()),
        )
    for status, leg in zip(statuses, result.legs, strict=True):
        by = f" by {leg.answered_model}" if leg.answered_model else ""
        status.live = f"{leg.verdict if leg.usable else leg.status}{by} in {duration(leg.seconds)}"
        if not leg.usable:
            ending = f"; its reply ends: {leg.text.strip()[-120:]!r}" if leg.text.strip() else ""
            status.problem, status.remedy = f"{leg.detail or leg.status}{ending}", leg.remedy
            status.misbehaved = not leg.outage
        elif status.login == "unknown" and HARNESSES[status.harness].program:
            status.login = "yes"


def _workspace(folder: Path) -> Path:
    (folder / "tree").mkdir(parents=True)
    (folder / "tree" / FILE).write_text(LINE)
    return folder
