import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from panelkit.model.change import FileDiff
from panelkit.report import render
from panelkit.report.escape import UNSAFE
from tests.report.samples import HOSTILE, blocked, everything, finding, saved
from tests.support import tools


class Page(HTMLParser):
    def __init__(self, decision):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(render(decision, "html"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def with_text(folder, text):
    line = text.replace("\n", " ")
    diff = FileDiff(path=text, status="renamed", note=text, hunks=f"@@ -0,0 +1 @@ {line}\n+{line}\n")
    return saved(folder, everything(text), [diff], reply=text)


def test_a_finding_stands_under_its_line_of_the_diff(tmp_path):
    page = Page(saved(tmp_path, blocked()))
    at = page.texts.index("+    if amount <= remaining:")
    assert page.texts[at - 5 : at + 2] == [
        *("26", "-    return False"),
        *("26", "+    remaining = charge.amount"),
        *("27", "+    if amount <= remaining:"),
        "F1 blocking",
    ]
    assert ("a", {"href": "#F1"}) in page.tags
    assert "The whole reply.\nDISAGREE" in page.texts


def test_a_finding_outside_the_diff_is_listed_without_a_dead_link(tmp_path):
    page = Page(saved(tmp_path, blocked(findings=[finding(line=90)])))
    assert page.texts.count("F1 blocking") == 1
    assert ("a", {"href": "#F1"}) not in page.tags


def test_a_run_whose_artifacts_are_gone_still_has_a_page():
    texts = Page(blocked()).texts
    assert {"Push blocked: codex disagrees.", "F1 blocking", "I traced it.", "shop/refund.py"} <= set(texts)


def test_untrusted_text_adds_no_markup(tmp_path):
    hostile, tame = Page(with_text(tmp_path, HOSTILE)), Page(with_text(tmp_path, "x"))
    code_span = ("code", {})
    assert [tag for tag in hostile.tags if tag != code_span] == [tag for tag in tame.tags if tag != code_span]
    assert set(UNSAFE.findall("".join(hostile.texts))) == {"\n"}


@pytest.mark.slow
def test_in_chromium(box):
    chromium = shutil.which("chromium")
    assert chromium, "this test needs chromium on PATH"
    pages = {
        box.root / "plain.html": saved(box.root, blocked()),
        box.root / "hostile.html": with_text(box.root, HOSTILE),
    }
    for path, decision in pages.items():
        path.write_text(render(decision, "html"), encoding="utf-8")
    python, script = tools.pip("playwright") / "python", Path(__file__).with_name("browse.py")
    views = json.loads(box.run(python, script, chromium, *pages, env={"PATH": "/usr/bin:/bin"}, expect=0).stdout)
    assert len(views) == 4
    for view in views:
        assert view["title"].startswith("git panel: Push blocked")
        assert (view["requests"], view["active"], view["overflows"]) == (1, 0, False)
        assert view["dark"] == (view["scheme"] == "dark")
        assert view["contrast"] >= 4.5
        assert view["target_in_view"]
    assert views[0]["above_target"] == "27+    if amount <= remaining:"
    assert "<script>document.title='ran'</script>" in views[2]["text"]
