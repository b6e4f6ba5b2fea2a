"""Notes in the formats of other tools, and in other languages."""

import pytest
from gherkin.dialect import DIALECTS
from hypothesis import given
from hypothesis import strategies as st

from panelkit.notes.formats import InvalidGherkin
from panelkit.notes.parse import parse_feature_file, parse_notes
from tests.notes.test_parse import REFUNDS, SAVED, criteria, sample

EXPECTED = {
    "jira.txt": REFUNDS,
    "issue-form.md": REFUNDS,
    "bmad-story.md": REFUNDS,
    "german.md": [
        "Eine Erstattung übersteigt nie den Restbetrag",
        "Angenommen eine Zahlung über 100 Wenn 0 erstattet wird Dann wird das abgelehnt",
    ],
    "spec-kit.md": [
        "Given a charge of 100, When 60 is refunded, Then 40 is left.",
        "Given 40 is left, When 60 is refunded, Then it is refused.",
        "The system MUST log each refund",
    ],
    "openspec.md": [
        "The shop SHALL refund any part of a charge.",
        "Scenario: Too much WHEN more is refunded than is left THEN the answer holds: the status 409 what is left "
        "AND nothing is paid",
        "Each refund SHALL be logged with its amount.",
    ],
    "french.feature": [
        'Scénario: Trop demandé Soit un paiement de 100 Quand je rembourse 120 Alors je lis """ Montant trop élevé """',
        "Plan du scénario: Mauvais montants Soit un paiement de 100 Quand je rembourse <montant> Alors il est refusé "
        "Exemples: | montant | | 0 |",
    ],
}
SCENARIO = "Scenario: Pay\n  Given a cart\n  Then it empties\n"
JOINED = "Scenario: Pay Given a cart Then it empties"


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_gives_its_criteria_however_it_is_saved(name):
    found = {way: criteria(save(sample(name))) for way, save in SAVED.items()}
    assert found == dict.fromkeys(SAVED, EXPECTED[name])


@pytest.mark.parametrize("declared", [True, False])
def test_gherkin_in_every_language(declared):
    for language, words in DIALECTS.items():
        steps = [f"{words['scenario'][-1]}: x", f"{words['given'][-1]}1", f"{words['then'][-1]}2"]
        lines = [f"# language: {language}" if declared else "", f"{words['feature'][0]}: y", *steps]
        (found,) = criteria("\n".join(lines))
        assert found.endswith("2") and "1" in found and ": x" in found, language


@pytest.mark.parametrize(
    "text",
    [
        SCENARIO,
        f"Carts\n\nFeature: Carts\n{SCENARIO}",
        "FEATURE: Carts\nscenario: Pay\nGIVEN a cart\nthen it empties",
        f"Feature: Carts\n@slow\n{SCENARIO}\n# Scenario: Old\n#   Given no cart\n",
    ],
)
def test_a_feature_file_as_people_type_it(text):
    assert parse_feature_file(text)[0] == [JOINED]


def test_invalid_gherkin_names_its_line():
    with pytest.raises(InvalidGherkin) as raised:
        parse_feature_file(f"Feature: Carts\n{SCENARIO}  Thne I get mail\n")
    assert raised.value.args == (5,)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"## Acceptance\n```gherkin\n@slow\n{SCENARIO}# Scenario: Old\n```\n- Two", [JOINED, "Two"]),
        (f"h3. Acceptance criteria\n{{code:gherkin}}\n{SCENARIO}{{code}}", [JOINED]),
        (f"Feature: Carts\n\n## Acceptance\n- One\n## Later\n{SCENARIO}", ["One"]),
        ("### Scenario: Added requirements\n- Then it holds", ["Scenario: Added requirements Then it holds"]),
        ("Feature: Carts\n- One\n- Two", ["One", "Two"]),
        ("Acceptance criteria:\n# One\n# No fines", ["One", "No fines"]),
        ("# One\n# Two", ["One", "Two"]),
        ("*Acceptance criteria*\n# One\n#* Two", ["One", "Two"]),
        ("Aside.\n{panel:title=Acceptance criteria|bgColor=#fff}\n* (/) One\n{panel}\nAside.", ["One"]),
        ("h2. Acceptance\n||Call||Status||\n|pay|402|", ["Call: pay; Status: 402"]),
        ("h2. Acceptance\n* {color:red}One{color}\n* {{a*b*c}} is 2 * 3 * 4", ["One", "`a*b*c` is 2 * 3 * 4"]),
        ("# Refunds\n- One\n```\nh1. Jira\n```", ["One `h1. Jira`"]),
        ("## Acceptance\n### AC1: Paying\n**Given** a cart\n**Then** I pay", ["Paying Given a cart Then I pay"]),
        ("## Acceptance\n**AC1: Totals are exact**", ["Totals are exact"]),
        ("**Acceptance Criteria:**\n\n- One\n\n**Prerequisites:** Story 1.1", ["One"]),
        ("## Acceptance criteria\n- One\n## Acceptance Criteria Verification\n- Looked fine", ["One"]),
        ("# Terms acceptance\nAside.\n## Acceptance criteria\n- One", ["One"]),
        ("Aside.\n## Refund acceptance\n- One", ["One"]),
        ("### Version\n1.2\n### Expected behavior\nIt works.\n### Logs\n_No response_", ["It works."]),
        ("## Acceptance\n- One\n## Definition of done\n- It was reviewed", ["One"]),
        ("## Refunds\n- One\n## Background\nAside.\n## Errors\n- Two", ["One", "Two"]),
        ("Critères d\u2019acceptation : Un", ["Un"]),
    ],
)
def test_edges(text, expected):
    assert criteria(text) == expected


@pytest.mark.parametrize(
    ("heading", "later"),
    [
        ("## Critères d\u2019acceptation", "### Hors périmètre"),
        ("CRITERIOS DE ACEPTACION:", "Fuera de alcance:"),
        ("**Critérios de aceite**", "**Fora do escopo**"),
        ("## 2. Критерии приемки", "### Вне рамок"),
        ("## 受け入れ条件", "### 対象外"),
        ("验收标准\uff1a", "非目标\uff1a"),
        ("## 인수 조건 (Acceptance Criteria)", "### 범위 외"),
        ("h2. Acceptatiecriteria", "h3. Buiten scope"),
    ],
)
def test_headings_in_other_languages(heading, later):
    assert criteria(f"Aside.\n\n{heading}\n- One\n\n{later}\n- Two\n") == ["One"]


@pytest.mark.parametrize(
    "text",
    [
        "### Acceptance criteria\n\n_No response_\n\n### Anything else\n\nKept.",
        "Kept.\n## Acceptance criteria\nN/A",
        "Kept.\n## Acceptance criteria\n- [ ] ...\n- [ ] [First criterion]\n- {{second}}\n- TODO",
        "## Why\nKept.\n## What Changes\n- Refunds\n## Impact\n- Affected code: shop/",
        "# Design\nKept.\n## Context\nIt is slow.\n## Options\n- A cache",
        "### What is wrong\nKept.\n### Logs\n_No response_",
        "# Tasks: Refunds\n## Phase 1: Setup\n- [ ] T001 Kept.",
        "## REMOVED Requirements\n### Requirement: Fax\nKept.",
    ],
)
def test_a_file_without_clear_criteria_is_all_context(text):
    found, context = parse_notes(text)
    assert found == [] and "Kept." in context


def test_unclosed_gherkin_blocks_do_not_nest():
    assert criteria("```gherkin\n" * 1000 + "- One")[-1] == "One"


LINES = ["Feature: {}", "Scenario: {}", "Given {}", "Background:", "Rule: {}", "Examples:", "| {} |", '"""', "@{}"]
LINES += ["# {}", "# language: xx", "h2. {}", "{{code}}", "||{}||", "```gherkin", "```", "{}", ""]


@given(st.lists(st.sampled_from(LINES), max_size=10))
def test_no_word_is_lost_in_any_mix_of_formats(shapes):
    lines = [shape.format(f"word{number}x") for number, shape in enumerate(shapes)]
    found, context = parse_notes("\n".join(lines))
    kept = " ".join([*found, context])
    assert [line for n, line in enumerate(lines) if f"word{n}x" in line and f"word{n}x" not in kept] == []


@pytest.mark.parametrize("marks", ["・ ・", "1、 2、", "\uff081\uff09 \uff082\uff09", "1\uff0e 2\uff0e", "① ②"])
def test_chinese_and_japanese_list_marks(marks):
    first, second = marks.split()
    assert criteria(f"## 验收标准\n- 退款\n{first}空标题\n{second}长标题\n") == ["退款", "空标题", "长标题"]


def test_jira_nested_bullets_below_a_bold_label():
    text = "*Acceptance Criteria:*\n* Loans end\n** Mail is sent\n\n*Out of scope:*\n* Fines\n"
    assert criteria(text) == ["Loans end", "Mail is sent"]


def test_jira_monospace_does_not_open_a_code_block():
    text = "h2. Acceptance Criteria\n# The {{code}} is shown\nh2. Notes\n{code}\n* a sample\n{code}\n"
    assert criteria(text) == ["The `code` is shown"]


TEMPLATES = [
    "## Proposed change\n\nRound once.\n\n## Type of change\n\n- [x] Repair\n- [ ] Breaking change",
    "**What does this do?**\n\nRound once.\n\n**Checklist**\n- [ ] Breaking change",
    "Round once.\n\n- [ ] closes #xxxx\n- [x] Breaking change",
    "<!-- Say what it does -->\nRound once.\n\nBreaking change: no",
]


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_pull_requests_template_is_context_and_only_a_heading_opens_criteria(template):
    for save in SAVED.values():
        found, context = parse_notes(save(template), is_pull_request=True)
        assert found == [] and "Round once." in context and "Breaking change" in context
    body = f"{template}\n\n**Acceptance criteria**\n- [ ] One\n\nFixes #12\n\n**Checklist**\n- [ ] I ran the tests"
    assert parse_notes(body, is_pull_request=True)[0] == ["One"]


def test_a_body_that_is_a_plain_list_and_a_checklist_in_a_notes_file_are_criteria():
    assert parse_notes("Fixes #12\n\n- One\n- Two", is_pull_request=True)[0] == ["One", "Two"]
    assert criteria("## Checklist\n- [ ] One") == ["One"]


@pytest.mark.parametrize(
    "line",
    [
        "**Priority**: High  \n**Type**: Functional",
        "Priority: Must have (for the launch)",
        "Priority: P1 | Status: In progress",
        "Story points: 3",
        "Fixes #12",
        "Closes: shop/api#3, #4 and PAY-17.",
        "Resolves https://example.invalid/issues/5",
    ],
)
def test_what_only_files_the_work_is_context(line):
    for text in (f"{line}\n\n- One", f"- One\n{line}", f"- {line}\n  - One"):
        found, context = parse_notes(f"## Acceptance\n{text}")
        assert found == ["One"] and line[-3:] in context


@pytest.mark.parametrize(
    "line",
    ["Priority: urgent tickets are listed first", "Status: 404", "Fixes #12 without a migration", "Owner: can delete"],
)
def test_a_criterion_may_start_like_a_field(line):
    assert criteria(f"- {line}") == [line]
