import subprocess
import sys
import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.notes.parse import commit_criteria, parse_notes
from tests.support.sandbox import FIXTURES

REFUNDS = [
    "A refund never exceeds what is left of the charge",
    "`refund()` rejects an amount of zero or less",
    "Each refund is logged with the id of its charge",
]
SAMPLES = ["bullets.md", "description.txt", "plain-lines.txt", "table.md", "ticket.md", "wrapped-lines.txt"]
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip(),
    "blank lines": lambda text: f"\n \n{text}\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "colours": lambda text: "\x1b[32m" + text.replace("\n", "\x1b[0m\n"),
}


def criteria(text):
    return parse_notes(text)[0]


def sample(name):
    return (FIXTURES / "notes" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SAMPLES)
def test_every_style_gives_the_same_criteria_however_it_is_saved(name):
    found = {way: criteria(save(sample(name))) for way, save in SAVED.items()}
    assert found == dict.fromkeys(SAVED, REFUNDS)


@pytest.mark.parametrize(
    "mark",
    "- |* |+ |• |•|◦ |\u2013 |\u2014 |{n}. |{n}) |({n}) |{n}: |1.{n}. |{a}. |{a}) |A{n}: |AC-{n}. |[A{n}] |**A{n}:** "
    "|- A{n}: |- **A{n}** |- [ ] |* [x] |1. [X] |[ ] |☐ |✅ |-\t|    - |\t- |> - |### A{n}: |Acceptance: ".split("|"),
)
def test_any_bullet_or_numbering(mark):
    lines = [mark.format(n=n, a="abc"[n - 1]) + text for n, text in enumerate(REFUNDS, 1)]
    assert criteria("\n".join(lines)) == criteria("\n\n".join(lines)) == REFUNDS


@pytest.mark.parametrize(
    "heading",
    [
        "## Acceptance",
        "## ACCEPTANCE CRITERIA ##",
        "##Acceptance",
        "## 3. Acceptance criteria for refunds",
        "## ✅ Acceptance",
        "Acceptance\n----------",
        "**Acceptance criteria**",
        "**Acceptance:**",
        "__acceptance__:",
        "acceptance criteria:",
        "ACCEPTANCE",
        "Acceptance criteria for refunds:",
    ],
)
def test_an_acceptance_heading_makes_the_rest_context(heading):
    found, context = parse_notes(
        f"We need refunds.\n- Asked for by sales\n\n{heading}\n- One\n- Two\n\n## Plan\n- Ship"
    )
    assert found == ["One", "Two"]
    assert all(text in context for text in ("We need refunds.", "Asked for by sales", "Ship"))
    assert "One" not in context


@pytest.mark.parametrize(
    "later",
    [
        "## Later\n- Euros",
        "### OUT OF SCOPE\nEuros",
        "## Out of scope (for now)\n### Money\n- Euros",
        "## Later / out-of-scope\n- Euros",
        "## Later ideas\n- Euros",
        "## Non-goals\n- Euros",
        "**Later**\n- Euros",
        "later:\n- Euros",
        "Later: Euros",
        "- Later: Euros",
        "- Out of scope:\n  - Euros",
        "\nLater\n-----\n- Euros",
    ],
)
@pytest.mark.parametrize("opening", ["", "## Acceptance\n", "Acceptance:\n"])
def test_what_is_put_off_is_context(opening, later):
    found, context = parse_notes(f"{opening}- One\n{later}\n")
    assert found == ["One"]
    assert "Euros" in context


@pytest.mark.parametrize(
    "title",
    ["# Refunds\n", "Refunds\n=======\n", "Partial refunds\n\n", "**Refunds**\n", "# Acceptance\n", "Criteria:\n"],
)
@pytest.mark.parametrize("name", ["bullets.md", "plain-lines.txt"])
def test_a_title_changes_nothing(title, name):
    assert criteria(title + sample(name)) == REFUNDS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("# Refunds\n\n- [ ]\n-\n", []),
        ("Fast", ["Fast"]),
        ("- Same\n- Same", ["Same"]),
        ("totals round up\nrefunds get logged", ["totals round up", "refunds get logged"]),
        ("Totals are never negative\n\n- Two", ["Totals are never negative", "Two"]),
        ("Refunds go to the\nVisa card.\nTwo.", ["Refunds go to the Visa card.", "Two."]),
        ("- Refunds\n  - are logged\n    once\n- Two", ["Refunds", "are logged once", "Two"]),
        ("- An admin can:\n  - add\n  - remove\n- Two", ["An admin can: add", "An admin can: remove", "Two"]),
        ("When the cart is empty:\n- pay is off", ["When the cart is empty: pay is off"]),
        ("It must do the following:\n- One", ["One"]),
        ("- One.\n\n  More on one.\n- Two", ["One. More on one.", "Two"]),
        ("- It prints:\n  ```\n  - a\n  # b\n  ```\n- Two", ["It prints: `- a` `# b`", "Two"]),
        ("## Acceptance\n```\n- One\n- Two\n```", ["One", "Two"]),
        ("One is true.\nTwo is true.\n---\nThree is true.", ["One is true.", "Two is true.", "Three is true."]),
        ("- One\n---\n- Two", ["One", "Two"]),
        ("---\n- One\n---\n- Two", ["One", "Two"]),
        ("<b> is escaped\n\n[docs]: updated", ["<b> is escaped", "[docs]: updated"]),
        ("- `<!-- a -->` stays\n<!--\n- gone\n-->\n- <!-- is text", ["`<!-- a -->` stays", "<!-- is text"]),
        ("- __init__ takes *args, 2**3 and 4**5", ["__init__ takes *args, 2**3 and 4**5"]),
        ("-1 is rejected\n404: unknown ids\n1.5 rounds up", ["-1 is rejected", "404: unknown ids", "1.5 rounds up"]),
        ("- It answers\n  404.\n- Two", ["It answers 404.", "Two"]),
        ("- It runs\n  later\n- Two", ["It runs later", "Two"]),
        ("Later and earlier dates sort.\nTwo.", ["Later and earlier dates sort.", "Two."]),
        ("Deferred (async) jobs run once\nTwo", ["Deferred (async) jobs run once", "Two"]),
        ("- Later: euros\n- Two", ["Two"]),
        ("## Later\n- Euros\n## Now\n- One", ["One"]),
        ("## Later\n### Acceptance\n- Euros\n## Acceptance\n- One", ["One"]),
        ("Acceptance:\n- One\n\nErrors:\n- Two\n\nNotes:\n- Aside", ["One", "Two"]),
        ("# Acceptance\n## Background\nAside.\n## Errors\n- One", ["One"]),
        ("Acceptance\n- One\n\nNOTES\n- Aside", ["One"]),
        ("Title: Refunds\nDate: today\n\n- One", ["One"]),
        ("<details><summary>x</summary>\n\n- One\n</details>", ["One"]),
        ("## Deferred jobs\n- One", ["One"]),
        ("# Acceptance\n# Refunds\n- One", ["One"]),
        ("# Refunds\nAside.\n## Acceptance\n<!-- fill in -->", []),
        ("# Notes\n## Refunds are logged\nOnce each.", ["Refunds are logged", "Once each."]),
        ("| Call | Status |\n|-|-|\n| `a|b` | 404 | extra |", ["Call: `a|b`; Status: 404; extra"]),
        ("Given | When | Then\n-|-|-\na cart | I pay | it empties", ["Given a cart When I pay Then it empties"]),
        ("When idle, it sleeps\nWhen busy, it waits", ["When idle, it sleeps", "When busy, it waits"]),
        (unicodedata.normalize("NFD", "- Café"), ["Café"]),
    ],
)
def test_edges(text, expected):
    assert criteria(text) == expected


@pytest.mark.parametrize(
    "layout",
    [
        "Given a cart\nWhen I pay\nThen it empties\nAnd I get mail\nGiven no cart\nThen I cannot pay",
        "Given a cart\n\nWhen I pay\n\nThen it empties\n\nAnd I get mail\n\nGiven no cart\n\nThen I cannot pay",
        "- Given a cart\n- When I pay\n- Then it empties\n- And I get mail\n- Given no cart\n- Then I cannot pay",
        "1. Given a cart\n   When I pay\n   Then it empties And I get mail\n2. Given no cart Then I cannot pay",
        "**Given** a cart\n**When** I pay\n**Then** it empties\n  And I get mail\n\nGiven no cart\nThen I cannot pay",
        "```gherkin\nGiven a cart\nWhen I pay\nThen it empties\nAnd I get mail\nGiven no cart\nThen I cannot pay\n```",
    ],
)
def test_a_scenario_is_one_criterion(layout):
    assert criteria(layout) == [
        "Given a cart When I pay Then it empties And I get mail",
        "Given no cart Then I cannot pay",
    ]


def test_what_is_put_off_inside_a_scenario_stays_as_context():
    assert parse_notes("Given a cart\nLater: euros\nThen I pay") == (["Given a cart Then I pay"], "Later: euros")


def test_a_feature_file():
    assert criteria(sample("scenarios.feature")) == [
        "Scenario: Two refunds Given a charge of 100 And a refund of 60 When 60 more is refunded "
        "Then the refund is rejected",
        "Scenario Outline: Bad amounts When <amount> is refunded Then ValueError is raised "
        "Examples: | amount | | 0 | | -5 |",
    ]


@given(st.integers(18, 60), st.sampled_from(["- ", "1. ", "• ", "A1: ", "- [ ] "]), st.booleans())
def test_wrapping_changes_nothing(width, mark, hanging):
    indent = " " * len(mark) * hanging
    assert (
        criteria("\n".join(textwrap.fill(mark + text, width, subsequent_indent=indent) for text in REFUNDS)) == REFUNDS
    )


SHAPES = [
    "{}",
    "- {}",
    "  - {}",
    "1. {}",
    "# {}",
    "**{}**",
    "{}:",
    "> {}",
    "| {} | x |",
    "|-|-|",
    "```",
    "---",
    "===",
    "",
]
SHAPES += ["Acceptance:", "Acceptance: {}", "Later", "Given {}", "Then {}", "    {}", "[{}]: x", "<{}>", "~~~ {}"]


@given(st.lists(st.sampled_from(SHAPES), max_size=14))
def test_no_word_is_lost(shapes):
    lines = [shape.format(f"word{n}x") for n, shape in enumerate(["", *shapes])]
    found, context = parse_notes("Start.\n" + "\n".join(lines))
    kept = " ".join([*found, context])
    assert [line for n, line in enumerate(lines) if f"word{n}x" in line and f"word{n}x" not in kept] == []


@given(st.text(st.sampled_from(list("ab A1.:-*#|`>[]<!=_\n\r\t•\x00")), max_size=60))
def test_any_text_gives_tidy_lines(text):
    assert all(found and found == " ".join(found.split()) for found in criteria(text))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Add refunds\n\n- not a criterion\nWe need acceptance: soon.", []),
        ("Add\n\nAcceptance: One\nACCEPTANCE : Two\n\nProse.", ["One", "Two"]),
        (
            "Add\r\n\r\nacceptance: it answers\r\nHTTP 404\r\nSigned-off-by: T <t@example.invalid>",
            ["it answers HTTP 404"],
        ),
        ("Add\n\nAcceptance criteria:\n\n- One\n  more\n\n- Two\n\nProse.\n- aside", ["One more", "Two"]),
        ("Add\n\nAcceptance:\nOne.\nTwo.\nFixes: 12", ["One.", "Two."]),
        ("Add\n\nAcceptance: One\n\n- aside", ["One"]),
        ("Add\n\nAcceptance:\n- One\nLater:\n- Euros", ["One"]),
        ("Add\n\nAcceptance-Criteria: One", ["One"]),
        ("Squashed commit of the following:\n\n    Add\n\n    Acceptance: One\n\ncommit 12ab", ["One"]),
        ("Add\n\nAcceptance:\n", []),
    ],
)
def test_commit_messages(message, expected):
    assert commit_criteria(message) == expected


def test_an_ordinary_commit_message_loads_no_parser():
    ask = "n.may_state_criteria('Add acceptance tests\\n\\nWhy: a'), n.may_state_criteria('**Acceptance notes** : a')"
    code = f"import sys, panelkit.notes.sources as n; print({ask}, 'markdown_it' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False True False\n"
