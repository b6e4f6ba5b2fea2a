"""What is given up, and in which order, where a job's state does not fit in a comment."""

import random

import msgspec
import pytest

from panelkit.model.decision import Leg
from panelkit.model.review import Finding
from panelkit.model.rows import Answer, Raised, Version
from panelkit.store.files import Store
from panelkit.store.record import Record
from panelkit.teams.comment import MAX_STATE_BYTES, JobState, packed, read_state, with_rows

NEW, OLD = "a" * 64, "b" * 64


def noise(size, seed):
    """Text that packs to about `size` characters."""
    return random.Random(seed).randbytes(size * 2 // 3).hex()


def version(change, thread="pull"):
    return Version(run="run", change=change, base="base", head="head", marks=(f"thread:{thread}",))


def raised(key, size, thread="pull"):
    words = Finding(severity="blocking", title="T", scenario=noise(size, key))
    return Raised(finding=key, seat="ann", seat_key="ann", version=version(NEW, thread), words=words, code=())


@pytest.mark.parametrize(
    ("answer_size", "findings", "finding_size", "changes", "findings_kept"),
    [
        (1000, 2, 1000, [NEW, OLD], 2),
        (30_000, 2, 1000, [NEW], 2),
        (60_000, 2, 1000, [], 2),
        (1000, 40, 3000, [], 40),
        (1000, 600, 300, [], 0),
    ],
)
def test_older_answers_go_first_and_the_findings_last(
    tmp_path, answer_size, findings, finding_size, changes, findings_kept
):
    record = Record(Store(tmp_path / "panel"))
    for change in (NEW, OLD):
        leg = Leg(seat="ann", vendor="v", status="OK", prose=noise(answer_size, change))
        record.add([Answer(version=version(change), seat_key="ann", question="", leg=leg)])
    record.add([*(raised(f"k{n}", finding_size) for n in range(findings)), raised("other", 10, "another pull")])
    data = msgspec.json.encode(with_rows(JobState(changes=[NEW, OLD], last_comment=7), record, "pull"))
    assert len(packed(data)) <= MAX_STATE_BYTES

    carried = read_state(data)
    assert [row.version.change for row in carried.rows if isinstance(row, Answer)] == changes
    assert sum(isinstance(row, Raised) for row in carried.rows) == findings_kept and carried.last_comment == 7
