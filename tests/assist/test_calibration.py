import random

import pytest

from panelkit.assist.drawing import drawn_samples
from panelkit.assist.samples import listed_samples
from panelkit.model.errors import UsageError
from panelkit.report.calibration import Trial, rate, tally


@pytest.mark.parametrize(("blocked", "total"), [(0, 10), (1, 29), (81, 263), (10, 10)])
def test_an_interval_ends_where_the_score_test_rejects(blocked, total):
    found = rate(blocked, total)
    assert 0 <= found.low <= found.rate <= found.high <= 1 and found.low < found.high
    for end in {found.low, found.high} - {0, 1}:
        assert abs(blocked / total - end) / (end * (1 - end) / total) ** 0.5 == pytest.approx(1.96, abs=0.01)


def test_no_answers_give_no_rate():
    result = tally("team", ["ann"], [Trial(label="block", what="a", change="a", skipped="it adds a secret")])
    assert (result.rows[0].bugs.rate, result.complete) == (None, False)


def test_intervals_cover_the_true_rates_of_seats_and_of_their_combinations():
    truth = {"block": {"ann": 0.6, "bob": 0.4}, "pass": {"ann": 0.1, "bob": 0.2}}
    expected = [(0.6, 0.1), (0.4, 0.2), (1 - 0.4 * 0.6, 1 - 0.9 * 0.8)]
    dice, covered = random.Random(1), []

    def trial(label):
        said = {seat: "block" if dice.random() < chance else "pass" for seat, chance in truth[label].items()}
        return Trial(label=label, what="", change="", answers=said | ({"bob": "failed"} if dice.random() < 0.3 else {}))

    for _ in range(200):
        rows = tally("team", ["ann", "bob"], [trial(label) for label in ("block", "pass") * 60]).rows
        for row, (bugs, good) in zip(rows, expected, strict=True):
            covered += [row.bugs.low <= bugs <= row.bugs.high, row.good.low <= good <= row.good.high]
    assert sum(covered) / len(covered) == pytest.approx(0.95, abs=0.02)


def test_a_list_as_people_write_it(repo, opened):
    one, two = repo.commit({"a.py": "1\n"}), repo.commit({"b.py": "2\n"})
    git_repo = opened()

    def read(text):
        return [(sample.label, sample.change.id) for sample in listed_samples(git_repo, text, "labels")]

    clean = read(f"block {one}~1..{one}\npass {two}~1..{two}")
    assert [label for label, _ in clean] == ["block", "pass"]
    assert read(f'# Ours\n\nrange,label\n"{one[:8]}",BLOCK\n  Pass:\tHEAD  # the latest\npass {two}\n') == clean
    for text, said in {
        f"block {one}\nmaybe {two}": "labels, line 2: .* has no label",
        "block nowhere..HEAD": "line 1: unknown revision: nowhere",
        f"block {one}\npass {one}": "line 2: this change was given the other label",
        "# nothing": "lists no changes",
    }.items():
        with pytest.raises(UsageError, match=said):
            read(text)


def test_what_history_yields(repo, opened):
    for message, files in {
        "Add a line that stands": {"a.py": "a = 1\n"},
        "Add a line that is rewritten": {"a.py": "a = 1\nb = 1\n"},
        "Add a file that goes": {"gone.py": "x = 1\n"},
        "Add a great deal": {"big.py": "x = 1\n" * 201},
        "Add only prose": {"README.md": "Hello\n"},
        "fix(a): b starts at 2": {"a.py": "a = 1\nb = 2\n", "gone.py": None},
        "Fix a typo": {"c.py": "# word\n"},
        "Fix the retry": {"src/retry_test.go": "x\n", "RetryTest.java": "x\n"},
        "Add a prefix": {"d.py": "x = 1\n"},
    }.items():
        repo.commit(files, message)
    assert [(sample.label, sample.note) for sample in drawn_samples(opened(), 10)] == [
        ("block", "fix(a): b starts at 2"),
        ("pass", "Add a line that stands"),
    ]
