"""What a rebase, or tags beside a branch, must not pay for again; and what they must."""

import json

import pytest

from tests.support.in_process import in_process
from tests.support.traces import edits

LINES = [f"v{n} = {n}\n" for n in range(60)]


def edited(*changes):
    lines = list(LINES)
    for number, text in changes:
        lines[number] = text
    return "".join(lines)


@pytest.fixture
def work(box, repo):
    box.board(box.seat("ann", proof=True))
    repo.commit({"a.py": edited(), "b.py": edited().replace("v", "w")})
    repo.push(expect=0)
    repo.git("switch", "-c", "feature")
    return in_process(repo)


def move_main(repo, files, how="rebase"):
    repo.git("switch", "main")
    repo.commit(files)
    repo.git("-c", "core.hooksPath=/dev/null", "push", "origin", "main")
    repo.git("switch", "feature")
    repo.git(how, "main")


MINE = (50, "mine = 1\n")
DISTANT = {"a.py": edited((5, "theirs = 1\nmore = 2\n"))}


def test_a_merge_of_a_distant_edit_of_the_same_file_costs_no_call(box, work):
    work.commit({"a.py": edited(MINE)})
    work.review(expect=0)
    move_main(work, DISTANT, "merge")
    assert (work.review()["reason"], box.calls()) == ("covered", 1)


def test_a_distant_edit_of_the_same_file_costs_no_call(box, work):
    work.commit({"a.py": edited(MINE)}, "Mine\n\nAcceptance: mine is 1")
    first = work.review(expect=0)
    move_main(work, DISTANT)
    [leg] = work.review(expect=0)["legs"]
    assert (box.calls(), leg["carried_from"], leg["criteria"]) == (1, [first["change"]["id"]], {"A1": "met"})
    work.panel("review", "--accept", "Something new", expect=0)
    assert box.calls() == 2


def test_work_that_was_approved_in_two_pushes_is_carried_as_one(box, work):
    for changes in ([MINE], [MINE, (52, "also = 1\n")]):
        work.commit({"a.py": edited(*changes)})
        work.panel("review", expect=0)
        work.push(expect=0)
    move_main(work, DISTANT)
    assert (work.review()["reason"], box.calls()) == ("approved", 2)


def test_only_the_file_whose_context_changed_is_sent(box, work):
    work.commit({"a.py": edited(MINE), "c.py": "unchanged = 1\n"})
    work.panel("review", expect=0)
    move_main(work, {"a.py": edited((47, "near = 1\n"))})
    work.panel("review", expect=0)
    assert ["+mine = 1" in box.prompts("ann")[1], "+unchanged = 1" in box.prompts("ann")[1]] == [True, False]


@pytest.mark.parametrize("then", [{"c.py": None}, {"a.py": edited((5, "theirs = 1\nmore = 2\n"), (50, " mine = 1\n"))}])
def test_a_dropped_file_or_an_indented_line_is_asked_about(box, work, then):
    work.commit({"a.py": edited(MINE), "c.py": "guard = 1\n"})
    work.panel("review", expect=0)
    move_main(work, DISTANT)
    work.commit(then)
    work.panel("review", expect=0)
    assert "mine = 1" in box.prompts("ann")[1]


def test_the_same_hunk_at_another_copy_of_its_context_is_asked_about(box, work):
    def block(inside=""):
        return f"1\n2\n3\n{inside}4\n5\n6\n"

    move_main(work, {"c.py": f"safe\n{block()}unsafe\n{block()}end\n"})
    work.commit({"c.py": f"safe\n{block('run()' + chr(10))}unsafe\n{block()}end\n"})
    work.panel("review", expect=0)
    work.git("reset", "--hard", "main")
    move_main(work, {"c.py": f"safe\n{block()}unsafe\n{block()}END\n"})
    work.commit({"c.py": f"safe\n{block()}unsafe\n{block('run()' + chr(10))}END\n"})
    work.panel("review", expect=0)
    assert box.calls() == 2


@pytest.mark.parametrize(("undo", "calls", "reason"), [(False, 1, "overridden"), (True, 2, "disagree")])
def test_a_refusal_is_carried_only_while_its_findings_are_settled(box, work, undo, calls, reason):
    work.commit({"a.py": edited((50, "BUG = 1\n"))})
    work.panel("review", expect=1)
    work.panel("dismiss", "F1", "--reason", "Meant", expect=0)
    work.panel("review", expect=0)
    move_main(work, DISTANT)
    if undo:
        work.panel("dismiss", "--undo", "F1", expect=0)
    assert (work.review()["reason"], box.calls()) == (reason, calls)


@pytest.mark.slow
def test_a_carried_approval_earns_a_receipt_that_says_so(box, work):
    box.need("ssh-keygen")
    box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", box.root / "key", expect=0)
    work.git("config", "gpg.format", "ssh")
    work.git("config", "user.signingKey", box.root / "key")
    signer = "test@example.invalid " + (box.root / "key.pub").read_text()
    move_main(work, {".panel-signers": signer, ".panel.toml": "min_vendors = 1\n"})
    work.commit({"a.py": edited(MINE)})
    work.panel("review", expect=0)
    move_main(work, DISTANT)
    work.panel("review", expect=0)
    work.panel("attest", expect=0)
    assert "carried over" in work.panel("verify", "main..feature", expect=0).stdout
    assert json.loads(work.panel("verify", "main..feature", "--format", "json").stdout)["receipts"][0]["carried_from"]
    assert box.calls() == 1


def tag_each(repo, *versions):
    for number, files in enumerate(versions):
        repo.commit(files)
        repo.git("tag", *(["-m", "Release"] if number % 2 else []), f"v{number}")


@pytest.mark.slow
@pytest.mark.parametrize("on_server", [False, True])
def test_tags_on_the_pushed_commits_have_no_line_read_twice(box, repo, on_server):
    box.board("ann")
    (repo.origin if on_server else repo).panel("install", expect=0)
    tag_each(repo, *({f"f{n}.py": f"x = {n}\n"} for n in range(5)))
    repo.push("origin", "--tags", "main", expect=0)
    assert sorted(line for prompt in box.prompts("ann") for line in edits(prompt)) == [f"+x = {n}" for n in range(5)]


@pytest.mark.slow
@pytest.mark.parametrize("last", [{"a.py": "x = 1\n"}, {"a.py": None}])
def test_lines_that_a_tag_holds_and_the_tip_lacks_are_read(box, gated, last):
    tag_each(gated, {"a.py": "x = 1\nBUG\n"}, last)
    assert "A defect in a.py" in gated.push("origin", "--tags", "feature", expect=1).stderr


@pytest.mark.slow
def test_a_refusal_is_printed_once_whatever_tags_come_with_it(box, gated):
    box.board("ann")
    tag_each(gated, {"a.py": "x = 1\n"}, {"b.py": "BUG\n"})
    printed = gated.push("origin", "--tags", "feature", expect=1).stderr
    assert (printed.count("Push blocked"), box.calls()) == (1, 2)
