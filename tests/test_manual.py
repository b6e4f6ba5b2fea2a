"""The README and the pages under docs/."""

import re

import pytest

from panelkit.cli.app import VERBS
from tests.support.sandbox import ROOT

README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_lists_every_verb_and_every_page():
    wanted = [
        *(rf"`{verb}[` ]" for verbs in VERBS.values() for verb in verbs),
        *(str(p.relative_to(ROOT)) for p in PAGES),
    ]
    assert [name for name in wanted if not re.search(name, prose(README))] == []
