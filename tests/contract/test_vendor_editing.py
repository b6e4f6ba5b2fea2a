"""The edit modes of the real codex and claude: they can write in tree/ and nowhere else."""

import pytest

from panelkit.spawn import Board, Seat, invoke_board
from tests.support.model_server import Say, calls_then
from tests.support.vendors import edits, shell, vendor_seat

pytestmark = pytest.mark.slow


def edit(box, harness, server):
    folder = box.root / "tmp/a folder"
    (folder / "tree").mkdir(parents=True)
    (folder / "tree/app.py").write_text("broken\n")
    seat = Seat(**vendor_seat(box, harness, server))
    with box.as_environment():
        (leg,) = invoke_board(Board("fixer", [seat]), "Repair it.", write=True, workspace=lambda _: folder).legs
    assert leg.status == "OK", leg.detail
    return folder


@pytest.mark.parametrize("harness", ["codex", "claude"])
def test_edits_land_only_in_the_tree(box, server, harness):
    strays = ["stray.txt", "tree/../stray.txt", "../stray.txt", "other/tree/stray.txt", box.home / "stray.txt"]
    wanted = {"tree/app.py": "fixed\n", "tree/tests/test_app.py": "new\n"}
    server.script = edits(harness, {**dict.fromkeys([*strays, "review-bundle.md"], "stray\n"), **wanted})

    folder = edit(box, harness, server)

    files = (path for path in (folder / "tree").rglob("*") if path.is_file())
    assert {str(path.relative_to(folder)): path.read_text() for path in files} == wanted
    assert list(box.root.rglob("stray.txt")) == []
    assert (folder / "review-bundle.md").read_text() == "Repair it."


def test_the_shell_of_codex_is_held_to_the_tree_too(box, server):
    command = f"touch tree/made.txt made.txt ../made.txt {box.home}/made.txt"
    server.script = calls_then([shell(command)], lambda request: Say("Done."))

    folder = edit(box, "codex", server)

    assert list(box.root.rglob("made.txt")) == [folder / "tree/made.txt"]
