import pytest

from panelkit.findings.locations import locate
from panelkit.model.review import CodeLine, Finding

TREE = {"shop/refund.py": "one\r\ntwo\x0c\u2028\r\nthree\n", "a/x.py": "inner\n", "x.py": "outer\n", "long": "x\n" * 50}


def at(path, line=None, end_line=None, tree=TREE):
    files = {name: text.removesuffix("\n").split("\n") for name, text in tree.items()}
    return locate(Finding(severity="blocking", title="T", path=path, line=line, end_line=end_line), files.get)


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
    assert not locate(Finding(severity="nit", title="T", path=path), lambda _: ["text"]).located


def test_an_excerpt_is_short():
    finding = at("long", 10, 99)
    assert ([code.line for code in finding.excerpt], finding.end_line) == ([9, 10, 11, 12, 13, 14], 50)
    assert at("min.js", 1, tree={"min.js": "x" * 9999}).excerpt == [CodeLine(1, "x" * 199 + "…")]
