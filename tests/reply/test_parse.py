import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.model.review import Finding, ParsedReply
from panelkit.reply import read_reply, values
from tests.support.sandbox import FIXTURES

EXPECTED = ParsedReply(
    prose="Refunds are not added up.",
    findings=[
        Finding(
            severity="blocking",
            path="shop/refund.py",
            line=27,
            title="A refund can exceed the charge",
            scenario="Two refunds of 60 against 100 both succeed.",
            criteria=["A2"],
        )
    ],
    criteria={"A1": "met", "A2": "unmet"},
    resolved=["F3"],
)


def sample(name):
    return (FIXTURES / "findings" / name).read_text()


def read(verdict="AGREE", **block):
    return read_reply(f"Prose.\n```json\n{json.dumps(block)}\n```\n{verdict}")


def one(verdict="AGREE", **fields):
    [finding] = read(verdict, findings=[{"title": "T", **fields}]).findings
    return finding


@pytest.mark.parametrize("name", ["as-asked.md", "other-words.md", "several-blocks.md", "no-fence.md"])
def test_every_style_reads_the_same(name):
    assert read_reply(sample(name)) == read_reply("\ufeff" + sample(name).replace("\n", "\r\n")) == EXPECTED


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"path": "a.py", "line": "12"}, ("a.py", 12, None)),
        ({"path": "a.py", "line": 12.0}, ("a.py", 12, None)),
        ({"path": "a.py", "line": "L12-L15"}, ("a.py", 12, 15)),
        ({"path": "a.py", "line": [12, 15]}, ("a.py", 12, 15)),
        ({"path": "a.py", "line": {"end": 15, "start": 12}}, ("a.py", 12, 15)),
        ({"path": "a.py", "start_line": 12, "end_line": 15}, ("a.py", 12, 15)),
        ({"path": "a.py", "line": "12:40"}, ("a.py", 12, None)),
        ({"path": "a.py:12:40"}, ("a.py", 12, None)),
        ({"path": "`a.py:12-15`"}, ("a.py", 12, 15)),
        ({"path": "a.py#L12"}, ("a.py", 12, None)),
        ({"path": "a.py (line 12)"}, ("a.py", 12, None)),
        ({"path": "b/a.py", "line": "near the top"}, ("b/a.py", None, None)),
        ({"path": "a.py", "line": 0}, ("a.py", None, None)),
        ({"path": "a.py", "line": -1}, ("a.py", None, None)),
        ({"path": "N/A"}, (None, None, None)),
    ],
)
def test_places(fields, place):
    finding = one(**fields)
    assert (finding.path, finding.line, finding.end_line) == place


@pytest.mark.parametrize(
    ("severity", "words"),
    [
        ("blocking", ["Blocker", "critical", "HIGH", "major", "error", "P0", "must-fix", "showstopper", "notable"]),
        ("warning", ["Warning", "medium", "minor", "non-blocking", "not blocking", "should-fix", "P2"]),
        ("nit", ["nitpick", "low", "INFO", "suggestion", "style", "note"]),
    ],
)
def test_severities_and_an_unknown_one_blocks(severity, words):
    assert {word: one(severity=word).severity for word in words} == dict.fromkeys(words, severity)


def test_without_a_severity_the_verdict_decides():
    assert [one(verdict).severity for verdict in ("AGREE", "DISAGREE - it breaks")] == ["warning", "blocking"]
    assert (one(blocking=True).severity, one("DISAGREE", blocking=False).severity) == ("blocking", "warning")


@pytest.mark.parametrize(
    ("judgement", "words"),
    [
        ("met", ["Met", "yes", True, "PASS", "**met**.", "✅", {"met": True}]),
        ("unmet", ["UNMET", "not met", "no", False, "failed", "partially met", "unmet: no cap", {"status": "unmet"}]),
        ("unclear", ["unclear", "N/A", "not verified", "not in this part", "cannot tell", "?"]),
    ],
)
def test_judgements(judgement, words):
    assert [read(criteria={"A1": word}).criteria for word in words] == [{"A1": judgement}] * len(words)


@pytest.mark.parametrize(
    "words",
    ["implemented incorrectly", "no issues", "met, but not for 0", "passes nothing on", "met|unmet|unclear", ""],
)
def test_a_criterion_judged_in_unknown_words_is_left_out(words):
    assert read(criteria={"A1": words, "A2": "met"}).criteria == {"A2": "met"}
    assert read(criteria=f"A2: met, A1: {words}").criteria == {"A2": "met"}


WORDS = st.from_regex(r"[a-z]{4,9}", fullmatch=True).map("x{}".format)


@given(st.sampled_from(values.WARNING + values.NIT), st.sampled_from(["", " ", ": ", "-"]), WORDS)
def test_a_severity_is_never_read_by_its_start(mild, gap, more):
    assert one(severity=mild.upper()).severity != "blocking"
    assert one(severity=mild + gap + more, blocking=False).severity == "blocking"


@given(st.sampled_from(values.MET), st.sampled_from(["", " ", ": ", ", "]), WORDS)
def test_met_is_never_read_by_its_start(met, gap, more):
    assert read(criteria={"A1": met.upper(), "A2": met + gap + more}).criteria == {"A1": "met"}


@given(st.text() | st.just("  cat <<'E'\r\n```\n<think>\n// a,]\nE\n\n"))
def test_a_script_is_kept_verbatim(script):
    assert one(script=script).script == script


@pytest.mark.parametrize("script", ["```sh\ncd a\nexit 1\n```", "\n```\ncd a\nexit 1\n```\n", ["cd a", "exit 1"]])
def test_a_script_may_come_in_a_fence_or_as_lines(script):
    assert one(script=script).script.splitlines() == ["cd a", "exit 1"]


def test_a_script_from_broken_json_is_dropped():
    [finding] = read_reply("{'findings': [{'title': 'T', 'script': 'exit 1'}]}\nDISAGREE").findings
    assert (finding.title, finding.script) == ("T", "")


@given(st.text("ab \"\\{}[],:'", max_size=8))
def test_no_stray_characters_in_one_finding_hide_a_later_objection(stray):
    findings = f'{{"severity": "nit", "title": "a{stray} b"}}, {{"severity": "blocking", "title": "T"}}'
    reply = read_reply(f'```json\n{{"findings": [{findings}], "criteria": {{"A1": "unmet"}}}}\n```\nAGREE')
    assert "blocking" in [finding.severity for finding in reply.findings]
    assert reply.criteria["A1"] == "unmet"


def test_a_draft_in_the_reasoning_is_not_the_answer():
    draft = '{"findings": [{"severity": "blocking", "title": "Draft"}], "resolved": ["F9"]}'
    assert read_reply(f"<think>\n{draft}\n</think>\n{sample('as-asked.md')}") == EXPECTED


def test_colours_and_an_emoji_leave_nothing_in_the_prose():
    assert read_reply("\x1b[1mFine.\x1b[0m\n\x1b[32m✅ AGREE\x1b[0m\n").prose == "Fine."


def test_a_later_block_cannot_take_an_objection_back():
    reading = read_reply('{"criteria": {"A1": "unmet"}}\n\n{"criteria": {"A1": "met"}, "findings": []}\nAGREE')
    assert reading.criteria == {"A1": "unmet"}


def test_a_malformed_finding_hides_no_other():
    reading = read(
        findings=[None, 7, [], {"severity": "nit", "line": {}}, "It leaks", {"severity": "high", "title": "T"}]
    )
    assert [(f.severity, f.title) for f in reading.findings] == [
        ("nit", "No title given"),
        ("warning", "It leaks"),
        ("blocking", "T"),
    ]


def test_broken_json_keeps_its_objections_resolves_nothing_and_stays_readable():
    reading = read_reply(sample("broken-json.md"))
    assert [(f.severity, f.path, f.line) for f in reading.findings] == [
        ("nit", "README.md", 3),
        ("blocking", "shop/refund.py", 27),
    ]
    assert (reading.criteria, reading.resolved) == ({"A1": "met", "A2": "unmet"}, [])
    assert "screen is" in reading.prose


@pytest.mark.parametrize(
    "block",
    [
        "```json\n{'findings': [{'severity': 'blocking', 'title': 'T', 'path': None}]}\n```",
        '```json\n{findings: [{severity: "blocking", title: "T"}]}\n```',
        '```json\n{"findings": [{"severity": "blocking", "title": "T", "scenario": "cut o\n```',
        '```json\n{"findings": [{"severity": "blocking", "title": "T", "scenario": "\\d+ and\n```py\nx\n```"}]}\n```',
        '```json {"findings": [{"severity": "blocking", "title": "T"}]} ```',
        'Findings: {"findings": [{"severity": "blocking", "title": "T"}]}',
        'I found `{"findings": [{"severity": "blocking", "title": "T"}]}` there.',
        '> ```json\n> {"findings": [\n> {"severity": "blocking", "title": "T"}]}\n> ```',
        'if x: {"a": 1\n\n```json\n{"findings": [{"severity": "blocking", "title": "T"}]}\n```',
        '```json\n{"findings": [], "issues": [{"severity": "blocking", "title": "T"}]}\n```',
    ],
)
def test_an_objection_survives_odd_json(block):
    assert [(f.severity, f.title) for f in read_reply(f"Prose.\n{block}\nAGREE").findings] == [("blocking", "T")]


@pytest.mark.parametrize(
    "quoted",
    [
        '{"level": "error", "message": "disk full", "file": "a.py"}',
        '{"name": "x", "resolved": "F1"}',
        '[{"path": "/", "id": 1}]',
    ],
)
def test_json_quoted_from_the_change_is_prose(quoted):
    prose = f"It writes:\n```json\n{quoted}\n```"
    assert read_reply(f"{prose}\nAGREE") == ParsedReply(prose=prose)


def test_words_for_nothing_are_no_findings():
    assert read(findings=["None", "No issues found."], resolved=None) == ParsedReply(prose="Prose.")


def test_ids_of_open_findings():
    reading = read(
        findings=[{"id": "f2", "title": "T"}, {"id": 1, "title": "U"}, {"id": "F4", "status": "fixed", "title": "V"}]
    )
    assert ([f.id for f in reading.findings], reading.resolved) == (["F2", ""], ["F4"])
    assert read(resolved={"F1": True, "F2": False}).resolved == ["F1"]
    assert read(resolved=[{"id": "F1", "resolved": False}, {"id": "F2", "why": "unlike F3"}]).resolved == ["F2"]


@pytest.mark.parametrize(
    "listed",
    [
        {"id": "F1", "status": "partial"},
        {"id": "F1", "fixed": False},
        {"F1": "only partly fixed"},
        "F1 isn't yet fixed",
    ],
)
def test_a_finding_that_is_listed_as_less_than_fixed_is_not_resolved(listed):
    assert read(resolved=[listed, {"id": "F2", "status": "Fixed."}]).resolved == ["F2"]


def test_no_key_hides_the_objections_under_another():
    reading = read(
        findings=["A name"],
        issues=[{"severity": "blocking", "title": "T"}],
        criteria={"A1": "met"},
        acceptance="A1: unmet",
    )
    assert ([f.severity for f in reading.findings], reading.criteria) == (["warning", "blocking"], {"A1": "unmet"})


def test_the_reason_on_the_verdict_line_is_prose():
    assert read_reply("**DISAGREE** \u2014 it leaks").prose == "it leaks"
    assert read_reply("Disagree with `a_b`; I agree: no").prose == "Disagree with `a_b`; I agree: no"
    assert read_reply("Agree with me: it leaks").prose == "Agree with me: it leaks"


KEYS = st.sampled_from(
    ["findings", "criteria", "resolved", "severity", "title", "path", "line", "location", "id", "A1"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3), st.integers(1, 300))
def test_whatever_is_read_can_be_stored(block, length):
    reading = read_reply(f"```json\n{json.dumps(block)[:length]}\n```")
    assert msgspec.json.decode(msgspec.json.encode(reading), type=ParsedReply) == reading


def test_a_finding_that_is_a_bare_text_with_half_an_emoji_can_be_stored():
    [finding] = read("DISAGREE", findings=["It crashes \ud83d"]).findings
    assert (finding.severity, finding.title) == ("blocking", "It crashes ?")


def test_endless_nesting_is_prose():
    assert read_reply('{"findings":' + "[" * 50_000).findings == []
