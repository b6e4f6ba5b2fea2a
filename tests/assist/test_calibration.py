import random

import pytest

from panelkit.assist.calibrate import Trial, rate, tally
from panelkit.assist.samples import Mentions, drawn_samples, listed_samples
from panelkit.model.change import Commit
from panelkit.model.errors import UsageError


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


OLD = Commit("abc1234" + "d" * 33, "", (), "Add refunds")
OTHER = Commit("fed4321" + "a" * 33, "", (), "Add tax")


def named_in(message, *earlier):
    later = Commit("1" * 40, "", (), f"Subject\n\n{message}")
    return [(found.commit, found.reverted) for found in Mentions([later, OLD, OTHER, *earlier]).regressions()]


@pytest.mark.parametrize(
    "message",
    [
        'Fixes: abc1234ddddd ("Add refunds")',
        "fixes ABC1234",
        "A regression in\r\ncommit `abc1234`.",
        "Regressed in 6.1.0 in abc1234d.",
        "The bug was introduced by https://example.com/shop/commit/abc1234ddd",
        "This regression goes back to abc1234.",
        "That has been broken since abc1234 (Add refunds).",
        "abc1234 (Add refund(), 2024-01-02) introduced a performance regression.",
        "The check in abc1234 broke partial refunds.",
    ],
)
def test_words_that_blame_a_commit(message):
    assert named_in(message) == [(OLD, False)]


@pytest.mark.parametrize(
    "message",
    [
        "The option was introduced in abc1234.",
        "Add a regression test for what was fixed in abc1234.",
        "This is not a regression in abc1234.",
        "abc1234 broke up the function.",
        "(cherry picked from commit abc1234)",
        "Fixes: abc1234e",
        "Fixes: #1234567",
        "This reverts commit abc1234.\nThis reverts commit fed4321.",
    ],
)
def test_words_that_do_not(message):
    assert named_in(message) == []


def test_an_ambiguous_hash_names_nothing():
    assert named_in("Fixes: abc1234", Commit("abc1234" + "e" * 33, "", (), "Twin")) == []


def test_blamed_commits_come_before_reverted_ones():
    assert named_in(f"This reverts commit {OLD.oid}.\n\nFixes: fed4321") == [(OTHER, False), (OLD, True)]


def test_named_regressions_are_drawn_forwards_beside_commits_of_like_size(repo, opened):
    def add(name, lines):
        return repo.commit({name: "x = 1\n" * lines}, f"Add {name}")

    small, large, huge, tested = add("small.py", 2), add("large.py", 90), add("huge.py", 201), add("tested.py", 2)
    like_large, like_small = add("a.py", 80), add("b.py", 3)
    add("c.py", 30)
    add("README.md", 2)
    fix = repo.commit({"small.py": "x = 2\n"}, f"Fix the start\n\nFixes: {small[:8]}\nFixes: {huge[:8]}")
    repo.commit({"tests/test_it.py": "x\n"}, f"Repair a test\n\nRegressed in {tested}.")
    repo.git("revert", "--no-edit", large)

    samples = drawn_samples(opened(), 2)
    expected = [("block", small), ("block", large), ("pass", like_small), ("pass", like_large)]
    assert [(sample.label, sample.change.commits[0].oid) for sample in samples] == expected
    assert samples[0].note == f"blamed by {fix[:12]}: Fix the start"
    assert "revert" not in [sample.form for sample in drawn_samples(opened(), 10)]  # that fix's bug is already drawn


def test_reversed_fixes_fill_up_and_as_many_others_lose_their_message(repo, opened):
    bug = repo.commit({"bug.py": "x = 1\n"}, "Add a bug")
    for message, files in {
        "Add a": {"a.py": "a = 1\n"},
        "Add b": {"b.py": "b = 1\n"},
        f"Start at 2\n\nFixes: {bug}": {"bug.py": "x = 2\n"},
        "fix(a): a starts at 2": {"a.py": "a = 2\n"},
        "Fix a typo": {"c.py": "# word\n"},
        "Fix the retry": {"src/retry_test.go": "x\n", "RetryTest.java": "x\n"},
    }.items():
        repo.commit(files, message)
    samples = drawn_samples(opened(), 2)
    assert [(sample.label, sample.form, len(sample.change.commits)) for sample in samples] == [
        ("block", "whole", 1),
        ("block", "revert", 0),
        ("pass", "whole", 1),
        ("pass", "code", 0),
    ]
    assert samples[1].note == "fix(a): a starts at 2"


def test_a_sha256_history_with_odd_bytes(repo, opened, monkeypatch):
    repo.git("init", "-q", "--object-format=sha256", "../new")
    repo.path = repo.path.parent / "new"
    monkeypatch.chdir(repo.path)
    repo.git("config", "i18n.logOutputEncoding", "UTF-16")
    repo.commit({"root.py": "x = 1\n"})
    bug = repo.commit({"tab\té.py": "x = 1\n"}, "Add é")
    repo.commit({"root.py": "x = 2\n"}, f"Répare\n\nFixes: {bug}")
    (sample,) = drawn_samples(opened(), 1)
    assert (sample.what, sample.change.commits[0].message) == (bug[:12], "Add é")
