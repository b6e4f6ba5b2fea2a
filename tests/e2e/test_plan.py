import json

import pytest

from tests.support.in_process import in_process

PLAN = """
if "Merge these drafts" in prompt:
    print("## Acceptance criteria\\n- A refund never exceeds the charge\\n- A refund of zero is refused")
    print("## Open questions\\n- Are fees refunded?")
elif "Draft acceptance criteria" in prompt:
    print(f"## Acceptance criteria\\n- The draft of {os.environ['PANEL_SEAT']} holds\\n## Open questions\\n- None")
else:
    judge()
"""
MERGED = ["A refund never exceeds the charge", "A refund of zero is refused"]


@pytest.fixture
def planning(box, repo):
    box.board("ann", "bob")
    for seat in ("ann", "bob"):
        box.script(seat, PLAN)
    repo.git("switch", "-c", "feature")
    return in_process(repo)


def test_saved_criteria_join_those_that_were_there_and_a_later_edit_is_noticed(box, planning):
    planning.git("config", "branch.feature.description", "Totals stay exact.\n")
    done = planning.run("git", "panel", "plan", "--save", "Partial refunds", expect=0)
    assert done.stdout.endswith("- A refund of zero is refused\n\n## Open questions\n- Are fees refunded?\n")
    assert (len(box.prompts("ann")), len(box.prompts("bob"))) == (2, 1)
    assert all(f"The draft of {seat} holds" in box.prompts("ann")[1] for seat in ("ann", "bob"))

    planning.commit({"refund.py": "x = 1\n"})
    run = planning.review(expect=0)
    assert [criterion["text"] for criterion in run["criteria"]] == ["Totals stay exact.", *MERGED]
    assert run["notices"] == []

    planning.git("branch", "-m", "refunds")
    description = planning.git("config", "branch.refunds.description")
    planning.git("config", "branch.refunds.description", description.replace("never exceeds", "may exceed"))
    assert planning.review(expect=0)["notices"] == [
        "The criteria of refunds have changed since `git panel plan --save`: 1 dropped or reworded, 1 new."
    ]


def test_another_seat_merges_where_the_first_cannot(box, planning):
    box.script("ann", "if call == 2: print('I am sorry, but I cannot help with merging these.'); sys.exit()" + PLAN)
    run = json.loads(planning.panel("plan", "Partial refunds", "--format", "json", expect=3).stdout)
    assert [(leg["seat"], leg["status"]) for leg in run["legs"][2:]] == [
        ("ann (merge)", "DEGRADED"),
        ("bob (merge)", "OK"),
    ]
    assert [criterion["text"] for criterion in run["criteria"]] == MERGED
    assert (run["questions"], run["saved"]) == (["Are fees refunded?"], False)
    assert "description" not in planning.git("config", "--list")


def test_without_a_draft_nothing_is_saved(box, planning):
    for seat in ("ann", "bob"):
        box.script(seat, "print('You have hit your usage limit. It resets at noon tomorrow.')")
    done = planning.panel("plan", "--save", "Partial refunds", expect=3)
    assert done.stdout == "" and "no list of acceptance criteria" in done.stderr
    assert "branch.feature" not in planning.git("config", "--list")


def test_saving_on_no_branch_is_refused_before_any_call(box, planning):
    planning.git("switch", "--detach")
    assert "--save needs a branch" in planning.panel("plan", "--save", "Refunds", expect=2).stderr
    assert box.calls() == 0
