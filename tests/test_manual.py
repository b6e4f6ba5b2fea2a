"""The links in the project's Markdown files, and the lists that must be complete."""

import re

import pytest

from panelkit.cli.app import VERBS
from tests.support.sandbox import ROOT

README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/**/*.md"))
# The other files under fixtures/ are samples of what users and models write.
PATTERNS = ["*.md", "fixtures/**/README.md", *(f"{top}/**/*.md" for top in (".github", "hooks", "panelkit", "tests"))]
OTHER_FILES = sorted(path for pattern in PATTERNS for path in ROOT.glob(pattern))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    return [link for link in links if not resolves(page, link)]


@pytest.mark.parametrize("page", [*PAGES, *OTHER_FILES], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## What `auto` seats\n[a](#what-auto-seats) [b](page.md#gone) [c](gone.md)\n")
    assert broken_links(page) == ["page.md#gone", "gone.md"]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"({page.relative_to(ROOT)})" not in prose(README)] == []


def test_the_page_of_commands_lists_every_verb():
    page = prose(ROOT / "docs/reference/commands.md")
    assert [verb for verbs in VERBS.values() for verb in verbs if not re.search(rf"`{verb}[` ]", page)] == []
