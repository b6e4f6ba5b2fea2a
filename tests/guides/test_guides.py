"""The guides show what their commands really print."""

import pytest

from tests.guides.runner import GUIDES, comparable, played


@pytest.mark.slow
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_shows_what_its_commands_print(box, page):
    shown = page.read_text("utf-8")
    assert "```console\n$ " in shown
    assert comparable(played(page, box)) == comparable(shown), "run: python -m tests.guides.runner"


def test_only_ids_and_times_may_differ():
    line = "panel: blocked by codex, F1 in 0.4s (run 20260301-101500-7f3a) at 1a2b3c4"
    assert comparable(line) == comparable("panel: blocked by codex, F1 in 12s (run 20270101-000000-0000) at ffff000")
    for old, new in ("blocked", "passed"), ("codex", "claude"), ("F1", "F2"):
        assert comparable(line) != comparable(line.replace(old, new))
