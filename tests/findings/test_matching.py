import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.findings.matching import locate, merge_findings
from panelkit.model.review import CodeLine, Finding

TREE = {"shop/refund.py": "one\r\ntwo\x0c\u2028\r\nthree\n", "a/x.py": "inner\n", "x.py": "outer\n", "long": "x\n" * 50}


def at(path, line=None, end_line=None, tree=TREE):
    return locate(Finding(severity="blocking", title="T", path=path, line=line, end_line=end_line), tree.get)


def said(seat, title, line=10, severity="blocking", path="a.py", **fields):
    return Finding(severity=severity, title=title, path=path, line=line, seats=[seat], **fields)


def outline(found, carried=(), first=1):
    return [(f.id, f.title, f.seats) for f in merge_findings(found, list(carried), first)]


@pytest.mark.parametrize(
    "prefix", ["", "a/", "b/", "./", "tree/", "./tree/", "/tmp/tree/panel-1/tree/", "file:///x/tree/"]
)
def test_prefixes_are_stripped(prefix):
    finding = at(f"{prefix}shop/refund.py", 3)
    assert (finding.path, finding.located) == ("shop/refund.py", True)
    assert finding.excerpt == [CodeLine(2, "two\x0c\u2028"), CodeLine(3, "three")]


def test_the_path_as_written_wins():
    assert [at(path, 1).excerpt[0].text for path in ("a/x.py", "b/a/x.py", "b/x.py")] == ["inner", "inner", "outer"]


@pytest.mark.parametrize(("path", "line"), [("gone.py", 1), ("x.py", 2), (None, 3)])
def test_a_place_that_does_not_exist_is_marked_and_still_counts(path, line):
    assert at(path, line) == Finding(severity="blocking", title="T", path=path, line=line, located=False)


def test_a_whole_file_or_the_whole_change_is_a_place():
    assert at("x.py").located and at(None).located


@pytest.mark.parametrize("path", ["../x.py", "/x.py", "tree/../x.py", "/tmp/tree/../x.py"])
def test_nothing_outside_the_tree_is_read(path):
    assert not locate(Finding(severity="nit", title="T", path=path), lambda _: "text").located


def test_an_excerpt_is_short():
    finding = at("long", 10, 99)
    assert ([code.line for code in finding.excerpt], finding.end_line) == ([9, 10, 11, 12, 13, 14], 50)
    assert at("min.js", 1, tree={"min.js": "x" * 9999}).excerpt == [CodeLine(1, "x" * 199 + "…")]


def test_one_defect_is_merged_at_its_worst():
    found = [
        said("ann", "Refunds exceed the original charge", severity="nit", scenario="Twice 60.", criteria=["A1"]),
        said("bob", "A refund can exceed the charge", criteria=["A2"]),
    ]
    [merged] = merge_findings(found, [], 4)
    assert (merged.id, merged.severity, merged.title) == ("F4", "blocking", "A refund can exceed the charge")
    assert (merged.seats, merged.criteria, merged.scenario) == (["ann", "bob"], ["A1", "A2"], "Twice 60.")
    assert [(f.id, f.seats) for f in found] == [("", ["ann"]), ("", ["bob"])]


@pytest.mark.parametrize(
    "other",
    [
        said("bob", "The amount is not logged"),
        said("bob", "Missing check for a null charge"),
        said("bob", "Missing check for a negative amount", line=40),
        said("bob", "Missing check for a negative amount", path="b.py"),
        said("ann", "Missing check for a negative amount", line=11),
    ],
)
def test_different_defects_stay_apart(other):
    assert len(outline([said("ann", "Missing check for a negative amount"), other])) == 2


def test_a_seat_that_repeats_itself_in_each_part_counts_once():
    assert outline([said("ann", "Leak"), said("ann", "Leak")]) == [("F1", "Leak", ["ann"])]


def test_blocking_findings_are_numbered_first():
    found = [said("ann", "Typo", 1, "nit"), said("ann", "Slow", 2, "warning"), said("ann", "Leak", 3)]
    assert [row[:2] for row in outline(found, first=9)] == [("F9", "Leak"), ("F10", "Slow"), ("F11", "Typo")]


CARRIED = [said("ann", "The file is never closed", id="F1"), said("ann", "Rounding is wrong", 30, id="F2")]


def test_an_open_finding_keeps_its_id_and_one_that_nobody_repeats_is_dropped():
    found = [
        said("ann", "Still leaks", 50, id="F1"),
        said("bob", "Descriptor lost", 52, id="F1"),
        said("bob", "New", 1),
    ]
    assert outline(found, CARRIED, 3) == [("F1", "Still leaks", ["ann", "bob"]), ("F3", "New", ["bob"])]


def test_an_open_finding_is_known_again_after_its_lines_moved():
    assert outline([said("bob", "Rounding is still wrong", 44)], CARRIED, 3)[0][0] == "F2"


@pytest.mark.parametrize("claim", [said("bob", "Other", id="F7"), said("bob", "Other", path="b.py", id="F1")])
def test_an_id_that_a_model_made_up_is_not_believed(claim):
    assert outline([claim], CARRIED, 3) == [("F3", "Other", ["bob"])]


FINDINGS = st.builds(
    said,
    st.sampled_from(["ann", "bob"]),
    st.sampled_from(["The file is never closed", "Rounding is wrong", "Other"]),
    st.sampled_from([None, 10, 11, 30]),
    st.sampled_from(["blocking", "nit"]),
    id=st.sampled_from(["", "F1", "F2"]),
)


@given(st.lists(FINDINGS, max_size=6))
def test_ids_are_unique_and_no_seats_objection_is_lost(found):
    merged = merge_findings(found, CARRIED, 3)
    assert len({f.id for f in merged} - {""}) == len(merged)
    assert {f.seats[0] for f in found if f.severity == "blocking"} <= {
        seat for f in merged if f.severity == "blocking" for seat in f.seats
    }
