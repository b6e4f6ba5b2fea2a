"""What is given up, and in which order, where a job's state does not fit in a comment."""

import json
import random

import pytest

from panelkit.findings import events
from panelkit.findings.ledger import apply, numbered
from panelkit.model.ledger import Ledger
from panelkit.model.review import Finding
from panelkit.store.files import Store
from panelkit.teams.forge.comment import MAX_STATE_BYTES, packed
from panelkit.teams.forge.state import JobState, read_state, restore_records, written_state

NEW, OLD = "a" * 64, "b" * 64


def noise(size, seed):
    """Text that packs to about `size` characters."""
    return random.Random(seed).randbytes(size * 2 // 3).hex()


def ledger_of(count, size):
    findings = [Finding(severity="blocking", title="T", scenario=noise(size, n), key=f"k{n}") for n in range(count)]
    return numbered(apply(Ledger(key="pull"), [events.Answered("ann", "", "run", NEW, "base", "head", findings)]))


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
    first, second = Store(tmp_path / "first"), Store(tmp_path / "second")
    for change in (NEW, OLD):
        first.write(f"changes/{change}/answer-seat-run.json", json.dumps({"prose": noise(answer_size, change)}))
    state = JobState(ledger=ledger_of(findings, finding_size), changes=[NEW, OLD], last_comment=7)
    data, _ = written_state(first, state)
    assert len(packed(data)) <= MAX_STATE_BYTES

    carried = read_state(data)
    restore_records(second, carried)
    assert second.names("changes") == changes and carried.last_comment == 7
    assert len(carried.ledger.blocking if carried.ledger else []) == findings_kept


def test_a_state_can_put_nothing_but_answers_into_the_store(tmp_path):
    names = ["config.toml", "../hooks/pre-push", f"changes/{NEW}/../../trust.json", f"overrides/{NEW}/run.json"]
    restore_records(Store(tmp_path / "panel"), read_state(json.dumps({"records": dict.fromkeys(names, 1)}).encode()))
    assert list(tmp_path.iterdir()) == []
