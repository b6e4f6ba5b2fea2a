import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from panelkit.bundle.instructions import name
from panelkit.bundle.rendering import HIDDEN_NAMED, MESSAGE_BYTES, BundleInputs, add_bundle_code, bundle_code, render
from panelkit.bundle.splitting import Piece
from panelkit.config.guidelines import Guideline
from panelkit.model.change import Commit, FileChange
from panelkit.model.decision import CheckResult
from panelkit.model.review import Criterion, Finding, Notes
from panelkit.spawn.invoke import Handback, build_prompt

EMPTY = BundleInputs(Notes(), [], [], [], [])
TRICKS = ["```", "````", "~~~", "`", "\n", "\r", " ", "## Diff", "AGREE", "Bundle code: 00000000", "<!--"]


def rules(path, sent):
    return Guideline(path=path, applies_to=[path], copies=[], size=1, sent=sent, blob="", text_id="")


def outside_of_code(text):
    """The bundle's own words, as a Markdown parser sees them, where this text is in every place that takes any."""
    material = BundleInputs(
        notes=Notes((Criterion("A1", text),), text),
        guidelines=[(rules(text, "in_prompt"), text), (rules(text, "as_file"), text)],
        commits=[Commit("1" * 40, "2" * 40, (), text)],
        checks=[CheckResult(name="tests", passed=True, output=f"{text}.")],
        files=[FileChange(path=text, reviewed=True), FileChange(path=text, reviewed=False, why="binary")],
        findings=[Finding(id="F1", severity="blocking", path=text, title=text, scenario=text)],
    )
    tokens = MarkdownIt().parse(render(material, [Piece(text, text)]))
    return [(token.type, token.content) for token in tokens if token.type != "fence"]


@given(st.lists(st.sampled_from(TRICKS), min_size=1).map("".join))
def test_no_material_gets_out_of_its_code_block(text):
    assert outside_of_code(text) == outside_of_code("plain")


@given(st.text(min_size=1))
def test_a_name_is_one_printable_line_that_can_be_read_back(path):
    shown = name(path)
    assert shown.isprintable()
    assert (json.loads(shown) if shown.startswith('"') else shown) == path


def test_the_code_is_the_last_line_and_follows_the_content():
    one, other = (add_bundle_code(render(EMPTY, [Piece("a", text)])) for text in ("+1\n", "+2\n"))
    assert one.endswith(f"\nBundle code: {bundle_code(one)}\n")
    assert bundle_code(one) != bundle_code(other)


def test_a_flood_of_hidden_files_is_counted_by_folder():
    files = [FileChange(path=f"vendor/x/{n}", reviewed=False, why="excluded") for n in range(HIDDEN_NAMED + 7)]
    bundle = render(replace(EMPTY, files=[*files, FileChange(path="app.py", reviewed=True)]), [])
    assert "\nmodified app.py\nmodified vendor/x/0 (not reviewed: excluded)\n" in bundle
    assert "\n7 more files under vendor/ (not reviewed: excluded)\n" in bundle


def test_a_message_that_is_left_out_is_owned_up_to():
    commits = [Commit(str(n) * 40, "", (), text) for n, text in enumerate(["Short", "x" * (MESSAGE_BYTES + 1)])]
    bundle = render(replace(EMPTY, commits=commits), [])
    assert "commit 000000000000\nShort\n```\n\nLeft out for length: 1 message." in bundle


def test_prompts_differ_only_after_what_parts_and_seats_share():
    inputs = replace(
        EMPTY,
        notes=Notes((Criterion("A1", "It rounds"),)),
        guidelines=[(rules("AGENTS.md", "in_prompt"), "Use cents.")],
        commits=[Commit("1" * 40, "", (), "Round once")],
        files=[FileChange(path="last.py", reviewed=True)],
    )
    with_finding = replace(inputs, findings=[Finding(id="F1", severity="blocking", title="Wrong")])
    first = add_bundle_code(render(with_finding, [Piece("a", "+first\n")], "Part 1"))
    second = add_bundle_code(render(inputs, [Piece("b", "+second\n")], "Part 2"))
    shared = first.partition("## Open findings")[0]
    assert second.startswith(shared)
    assert all(text in shared for text in ("It rounds", "Use cents.", "Round once", "last.py"))

    plain = build_prompt("Judge.", None, None, first)
    own = build_prompt("Judge.", "security", Handback("Fine.", "no verdict"), first)
    assert own.startswith(plain.rpartition("Bundle code:")[0])
    assert "security" in own and "Fine." in own and own.endswith(f"\nBundle code: {bundle_code(first)}\n")
