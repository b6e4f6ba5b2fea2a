import runpy

from tests.support.sandbox import ROOT


def test_the_man_page_says_what_the_commands_say():
    page = runpy.run_path(str(ROOT / "man/generate.py"))["page"]()
    assert (ROOT / "man/git-panel.1").read_text() == page, "out of date: run `python man/generate.py`"
    assert r"\fB\-\-on\-commit\fR" in page
