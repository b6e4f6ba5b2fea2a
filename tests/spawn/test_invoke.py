import threading
from pathlib import Path

import pytest

from panelkit.spawn import Board, BoardError, Seat, invoke_board, invoke_panel
from tests.spawn.helpers import Script, leg_of, pid_in, sh
from tests.support.processes import is_alive
from tests.support.sandbox import wait_for


def test_legs_run_at_once_and_come_back_in_seat_order():
    claude_done = threading.Event()

    def spawn(leg, text):
        assert leg == "claude" or claude_done.wait(60)
        return "OK", f"{leg} read {text}\nAGREE"

    def sink(event):
        if event.kind == "seat_finished":
            claude_done.set()

    result = invoke_panel("it", ["codex", "claude"], spawn=spawn, sink=sink, models={"claude": "opus"})
    assert [(leg.text, leg.model) for leg in result.usable_legs] == [
        ("codex read it\nAGREE", None),
        ("claude read it\nAGREE", "opus"),
    ]


@pytest.mark.parametrize(("options", "width"), [({}, 8), ({"max_concurrency": 2}, 2)])
def test_concurrency_is_bounded(options, width):
    together, running, peaks = threading.Barrier(width), set(), []

    def sink(event):
        {"seat_started": running.add, "seat_finished": running.remove}.get(event.kind, str)(event.seat)
        peaks.append(len(running))

    def spawn(leg, text):
        together.wait(60)
        return "OK", "AGREE"

    assert len(invoke_panel("x", ["codex"] * 2 * width, spawn=spawn, sink=sink, **options).usable_legs) == 2 * width
    assert max(peaks) == width


def test_one_legs_fault_reaches_no_other_and_a_sinks_reaches_none():
    answers = {"claude": ("OK", "AGREE"), "agy": ("FINE", "AGREE"), "gemini": None}
    legs = ["codex", "claude", "agy", "gemini"]
    result = invoke_panel("x", legs, spawn=lambda leg, text: answers[leg], sink=lambda event: 1 / 0)
    assert [leg.status for leg in result.legs] == ["ERROR", "OK", "ERROR", "ERROR"]
    assert "KeyError" in result.legs[0].detail


@pytest.mark.parametrize("status", ["EMPTY", "TIMEOUT", "ERROR", "DEGRADED", "UNAVAILABLE"])
def test_a_failed_leg_keeps_its_status_and_text_but_has_no_verdict(status):
    leg = leg_of(Seat("codex"), spawn=lambda leg, text: (status, "AGREE"))
    assert (leg.status, leg.text, leg.verdict, leg.usable) == (status, "AGREE", None, False)
    assert leg.cause and leg.detail and leg.remedy


def test_events_tell_the_story():
    events, seat = [], Seat("codex", fallback=Seat("claude"))
    leg = leg_of(seat, spawn=Script(("UNAVAILABLE", ""), "", "AGREE"), sink=events.append)
    seat_events = ["seat_queued", "seat_started", "seat_fallback", "seat_retry", "seat_finished"]
    assert [event.kind for event in events] == ["board_started", *seat_events, "board_finished"]
    assert events[-2].leg is leg


@pytest.mark.parametrize(
    ("legs", "options"),
    [
        (["codex", "claude:gpt-6"], {}),
        (["codex"], {"mode": "advice"}),
        (["codex"], {"max_concurrency": 0}),
        (["codex"], {"models": {"claude": "opus"}}),
    ],
)
def test_nothing_starts_on_a_board_that_cannot_work(legs, options):
    spawn = Script()
    with pytest.raises(BoardError):
        invoke_panel("x", legs, spawn=spawn, **options)
    assert spawn.prompts == []


def test_an_error_in_on_leg_surfaces_after_the_other_legs_are_saved():
    saved = []

    def save(leg):
        if leg.seat == "codex":
            raise OSError("disk full")
        saved.append(leg.verdict)

    board = Board("b", [Seat("codex"), Seat("claude")])
    with pytest.raises(OSError, match="disk full"):
        invoke_board(board, "x", spawn=lambda leg, text: ("OK", "AGREE"), on_leg=save, max_concurrency=1)
    assert saved == ["AGREE"]


def test_cancel_ends_running_legs_and_skips_queued_ones(tmp_path):
    cancel, pid = threading.Event(), tmp_path / "pid"
    board = Board("b", [sh(f"echo $$ >{pid}; sleep 600", fallback=sh("echo AGREE")), sh(f"touch {tmp_path}/ran")])
    threading.Thread(target=lambda: (wait_for(lambda: pid_in(pid)), cancel.set())).start()
    result = invoke_board(board, "x", cancel=cancel, max_concurrency=1)
    assert [(leg.status, leg.cause) for leg in result.legs] == [("ERROR", "cancelled")] * 2
    assert not is_alive(pid_in(pid))
    assert not (tmp_path / "ran").exists()


def test_the_default_folder_is_furnished_and_then_removed(box):
    leg = leg_of(sh("pwd; ls; cat review-bundle.md; echo AGREE"), "the change\n")
    folder, *rest = leg.text.splitlines()
    assert rest == ["review-bundle.md", "review-instructions.md", "tree", "the change", "AGREE"]
    assert Path(folder).is_relative_to(box.env["TMPDIR"])
    assert list(Path(box.env["TMPDIR"]).iterdir()) == []


def test_a_seats_own_prompt_leaves_the_whole_bundle_in_its_folder(tmp_path):
    folder = tmp_path / "work"
    (folder / "tree").mkdir(parents=True)
    options = {"instructions": "RULES", "prompts": {"command": "PART\n"}, "workspace": lambda seat: folder}
    leg = leg_of(sh("cat; echo AGREE", lens="LENS"), "WHOLE", handback={"command": "EARLIER"}, **options)
    places = [leg.text.index(word) for word in ("RULES", "LENS", "EARLIER", "PART\nAGREE")]
    assert places == sorted(places)
    assert "WHOLE" not in leg.text
    assert {file.name: file.read_text() for file in folder.iterdir() if file.is_file()} == {
        "review-bundle.md": "WHOLE",
        "review-instructions.md": "RULES",
    }


def test_in_write_mode_a_clean_finish_is_enough(tmp_path):
    (tmp_path / "tree").mkdir()
    leg = leg_of(sh("echo $PANEL_WRITE >tree/new"), write=True, workspace=lambda seat: tmp_path)
    assert (leg.status, leg.verdict, (tmp_path / "tree/new").read_text()) == ("OK", None, "1\n")
    with pytest.raises(BoardError, match="cannot edit"):
        leg_of(sh("true", fallback=Seat("agy")), write=True)
