"""The ledger's rules, one by one."""

from msgspec.structs import replace
from panelkit.findings.ledger import last_read, refusals_in_a_row
from panelkit.model.ledger import Ledger, Seen

from panelkit.findings import events
from tests.findings.world import after, answered, found, outline, settled

LEAK = found("Leak", scenario="First words.")
READ = Seen("base", "t1", "rules")


def test_ids_do_not_depend_on_which_seat_was_first():
    answers = [answered("ann", found("Typo", 1, "nit"), found("Late", 30)), answered("bob", found("Early", 2))]
    for order in (answers, answers[::-1]):
        assert {name: tracked.finding.title for name, tracked in after(*order).by_id().items()} == {
            "F1": "Early",
            "F2": "Late",
            "F3": "Typo",
        }


def test_a_finding_stays_open_until_every_seat_that_raised_it_resolves_it():
    ledger = after(answered("ann", LEAK), answered("bob", found("Leak")), answered("cy", resolved=[LEAK.key], at="2"))
    ledger = after(answered("ann", resolved=[LEAK.key], at="2"), answered("bob", at="2"), ledger=ledger)
    assert outline(ledger) == [("F1", "open", ["bob"])]
    assert outline(after(answered("bob", resolved=[LEAK.key], at="3"), ledger=ledger)) == [
        ("F1", "fixed", ["ann", "bob"])
    ]


def test_a_finding_resolved_without_an_edit_is_withdrawn():
    assert after(answered("ann", LEAK), answered("ann", resolved=[LEAK.key])).findings[0].state == "withdrawn"


def test_a_repeated_finding_keeps_its_first_words_and_loses_none():
    again = replace(LEAK, title="Still wrong", scenario="And it logs the token.")
    finding = after(answered("ann", LEAK), answered("ann", again, at="2")).findings[0].finding
    assert (finding.title, finding.scenario) == ("Leak", "First words.")
    assert [remark.text for remark in finding.remarks] == ["Still wrong\nAnd it logs the token."]


def test_going_back_to_the_refused_change_reopens_its_finding():
    ledger = after(answered("ann", LEAK), answered("ann", resolved=[LEAK.key], at="2"), answered("ann", LEAK))
    assert outline(ledger) == [("F1", "open", ["ann"])]


def test_a_decision_about_no_place_holds_for_that_change_only():
    prose = found("Bad design", None, path=None)
    ledger = after(answered("ann", prose), settled(prose.key))
    assert outline(ledger) == [("F1", "dismissed", ["ann"])]
    ledger = after(answered("ann", found("Bad design", None, path=None), at="2"), ledger=ledger)
    assert outline(ledger) == [("F1", "open", ["ann"])]
    assert outline(after(answered("ann", prose), ledger=ledger)) == [("F1", "dismissed", ["ann"])]


def test_undo_outlasts_an_earlier_override_that_is_applied_again():
    override = settled(LEAK.key, change="c1", this_change_only=True)
    assert after(answered("ann", LEAK), override, settled(LEAK.key, state="open"), override).blocking


def test_only_the_findings_of_absent_seats_close_with_a_pass():
    ledger = after(answered("ann", LEAK), answered("bob", found("Slow")), [events.BoardPassed(["bob"])])
    assert outline(ledger) == [("F1", "withdrawn", ["ann"]), ("F2", "open", ["bob"])]


def test_an_edit_will_do_only_while_the_findings_of_that_tree_go_with_it():
    ledger = after(answered("ann", LEAK, seen=READ))
    assert last_read(ledger, "ann", "ann").head == "t1"
    assert last_read(after(settled(LEAK.key), ledger=ledger), "ann", "ann")
    for happened in (
        settled(LEAK.key, change="c1", this_change_only=True),
        [events.BoardPassed([])],
        answered("ann", resolved=[LEAK.key], at="2"),  # of one part of the diff
    ):
        assert last_read(after(happened, ledger=ledger), "ann", "ann") is None


def test_refusals_count_while_they_are_about_the_same_files_and_something_blocks():
    ledger = after(answered("ann", LEAK), [events.Refused("c1", ["a"], True), events.Refused("c2", ["a", "b"], True)])
    assert [refusals_in_a_row(ledger, paths) for paths in (["b"], ["c"])] == [2, 0]
    assert refusals_in_a_row(after(settled(LEAK.key), ledger=ledger), ["b"]) == 0


def inherits(others, *versions, ledger=None):
    return after([events.Inherited(others, set(versions))], ledger=ledger or Ledger(key="child"))


def test_a_branch_inherits_findings_as_they_stood_where_it_parted():
    parent = after(answered("ann", LEAK), answered("ann", found("Slow"), resolved=[LEAK.key], at="2"))
    assert outline(inherits([parent], "t1")) == [("F1", "open", ["ann"])]
    assert outline(inherits([parent], "t1", "t2")) == [("F2", "open", ["ann"])]
    assert outline(inherits([parent], "other")) == []


def test_a_merge_takes_the_fix_of_a_child_and_renumbers_only_what_collides():
    parent = after(answered("ann", LEAK, found("Slow", 20), found("Wrong", 30)))
    child = after(answered("ann", resolved=[LEAK.key], at="2"), ledger=inherits([parent], "t1"))
    main = after(answered("bob", found("Own", 1), found("Also own", 2), at="0"), ledger=Ledger(key="main"))
    merged = inherits([parent, child], "t1", "t2", ledger=main).by_id()
    assert {name: tracked.finding.title for name, tracked in merged.items()} == {
        "F1": "Own",
        "F2": "Also own",
        "F3": "Wrong",
        "F4": "Slow",
    }


def test_a_persons_latest_decision_holds_on_every_branch():
    parent = after(answered("ann", LEAK))
    child = after(settled(LEAK.key, state="deferred"), ledger=inherits([parent], "t1"))
    parent = inherits([child], ledger=parent)
    assert parent.findings[0].state == "deferred"
    assert inherits([after(settled(LEAK.key, state="open"), ledger=parent)], ledger=child).blocking
