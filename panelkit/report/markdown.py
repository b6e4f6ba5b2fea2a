"""A run as GitHub-flavoured Markdown, for a pull request and for the run's report.md."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from panelkit.model.decision import Decision
from panelkit.model.review import CodeLine, Finding
from panelkit.model.words import count, shortened
from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines
from panelkit.report.phrases import all_groups, shared_excerpt

# A forge turns mentions, references and addresses into links even when they are escaped, but not inside code.
_AS_CODE = re.compile(r"(`[^`]+`|(?<![^\s(])[^\s`(]*(?:@|://|www\.|#\d)[^\s`)]*)", re.I)
_MARKUP = re.compile(
    r"[\\`*\[\]<>&~$@]|(?<![^\W_])_|_(?![^\W_])|^[#=+:-]|#$|(?<=\d)[.)](?=\s|$)|:(?=//)|(?<=www)\.", re.I
)
COMMENT_END = "</details>"  # the last fold of a comment is left open, as a long one is cut inside it
LINES_SHOWN = 8  # of each list in a comment
SCENARIO_SHOWN = 200  # characters


def render(decision: Decision) -> str:
    sections = (_heading, _seats, _criteria, _findings, _secrets, _checks, _notices, _steps, _settled, _details)
    return "\n\n".join(block for section in sections for block in section(decision) if block) + "\n"


def render_comment(
    decision: Decision,
    *,
    commit: str,
    url_of: Callable[[str, int | None], str],
    waivers: Sequence[tuple[str, str]],
    notices: Sequence[str],
    commands: Mapping[str, str],
) -> str:
    """For a pull request, on one screen: the verdict, the open findings, and who waived what. All else is folded."""
    findings = [finding for finding in decision.findings if finding.state == "open" and not finding.landed]
    blocks = [f"### {escape(phrases.conclusion(decision))}"]
    blocks.append(_short_list([_finding_line(finding, url_of) for finding in findings], "open findings"))
    if waivers:
        blocks.append("**Waived**")
        blocks.append(_short_list([f"**{escape(how)}** {escape(words)}" for how, words in waivers], "waivers"))
    failures = [f"{leg.seat}: {leg.remedy}" for leg in decision.legs if leg.remedy]
    if notes := [*notices, *failures]:
        blocks += ["**Notes**", _short_list([escape(note) for note in notes], "notes")]
    if decision.steps and not decision.blocking_findings:
        blocks += ["**Next**", _list_of_steps(decision), *_secrets(decision)]
    usage = _table(["Comment", "To"], [[_code(command), what] for command, what in commands.items()])
    blocks.append(_folded("How to answer, if you may write to this repository", usage))
    blocks.append(f"<details><summary>Seats, and the full report on commit {escape(commit[:12])}</summary>")
    for section in (_seats, _criteria, _findings, _checks, _notices, _steps, _settled, _details):
        blocks += section(decision)
    return "\n\n".join(filter(None, blocks))


def _finding_line(finding: Finding, url_of: Callable[[str, int | None], str]) -> str:
    place = _code(phrases.place(finding))
    if finding.path and finding.located:
        place = f"[{place}]({url_of(finding.path, finding.line)})"
    line = " ".join(filter(None, [f"**{finding.id}**", phrases.grade(finding), place, f"**{escape(finding.title)}**"]))
    scenario = shortened(" ".join(phrases.scenario(finding).split()), SCENARIO_SHOWN)
    return f"{line}<br>{escape(scenario)}" if scenario and finding.blocks else line


def _short_list(items: Sequence[str], what: str) -> str:
    shown, rest = ("\n".join(f"- {item}" for item in some) for some in (items[:LINES_SHOWN], items[LINES_SHOWN:]))
    return f"{shown}\n\n{_folded(f'More {what} ({len(items) - LINES_SHOWN:,})', rest)}".strip()


def escape(untrusted: str) -> str:
    """One line that renders as the text that it is."""
    written = ""
    for index, piece in enumerate(_AS_CODE.split(plain(untrusted).strip())):
        if index % 2 == 0:
            written += _MARKUP.sub(r"\\\g<0>", piece)
        else:
            written += (" " if written.endswith("`") else "") + _code(piece.strip("`"))
    return written


def _code(untrusted: str) -> str:
    text = plain(untrusted)
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def _fenced(untrusted: str) -> str:
    text = "\n".join(plain_lines(untrusted))
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}" if text else ""


def _quoted(untrusted: str) -> str:
    return "\n".join(f"> {escape(line)}".rstrip() for line in plain_lines(untrusted)) if untrusted else ""


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in [head, ["---"] * len(head), *rows])
    return "\n".join(f"| {line} |" for line in lines) if rows else ""


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _heading(decision: Decision) -> Iterator[str]:
    yield f"## {escape(phrases.conclusion(decision))}"
    yield escape(phrases.scope(decision))


def _seats(decision: Decision) -> Iterator[str]:
    rows = [
        [
            escape(leg.seat),
            f"**{phrases.answer(leg)}**" if leg.refuses else phrases.answer(leg),
            phrases.effort(leg),
            escape("; ".join(filter(None, [*phrases.remarks(leg), leg.remedy, phrases.usage(leg)]))),
        ]
        for leg in decision.legs
    ]
    yield _table(["Seat", "Answer", "Time", "Details"], rows)


def _criteria(decision: Decision) -> Iterator[str]:
    judges = phrases.judges(decision)
    rows = [
        [c.id, escape(c.text), *(leg.criteria.get(c.id, "-").replace("unmet", "**unmet**") for leg in judges)]
        for c in decision.criteria
    ]
    yield _table(["", "Criterion", *(escape(leg.seat) for leg in judges)], rows)


def _findings(decision: Decision) -> Iterator[str]:
    yield from _groups([group for group in all_groups(decision) if group[0].state == "open"])
    advice = decision.change.kind == "question"
    for leg in decision.legs if advice else phrases.unexplained(decision):
        if leg.prose:
            yield f"### {escape(leg.seat)} says"
            yield _quoted(leg.prose)


def _finding(finding: Finding, excerpt: list[tuple[CodeLine, bool]]) -> Iterator[str]:
    level = "###" if finding.state == "open" else "####"
    yield f"{level} {finding.id} {phrases.grade(finding)}: {escape(finding.title)}"
    yield " · ".join(filter(None, [_code(phrases.place(finding)), escape(phrases.credit(finding))]))
    yield escape(" ".join(phrases.settlement(finding).split()))
    yield _fenced("\n".join(f"{code.line:>4} | {code.text}" for code, _ in excerpt))
    yield _quoted(phrases.scenario(finding))
    yield _fenced(phrases.defect(finding))
    for caption, text in phrases.script_texts(finding).items():
        yield _folded(caption, _fenced(text))
    for remark in finding.remarks:
        yield _quoted(phrases.remark(remark))


def _settled(decision: Decision) -> Iterator[str]:
    groups = [group for group in all_groups(decision) if group[0].state != "open"]
    if groups:
        yield "### Settled findings"
    yield from _groups(groups)


def _groups(groups: list[list[Finding]]) -> Iterator[str]:
    """The code is quoted once, under the first finding of its line."""
    for group in groups:
        for finding in group:
            yield from _finding(finding, shared_excerpt(group) if finding is group[0] else [])


def _secrets(decision: Decision) -> Iterator[str]:
    rows = [[_code(s.masked), escape(s.rule), _code(phrases.secret_place(s))] for s in decision.secrets]
    yield _table(["Secret", "Rule", "Place"], rows)


def _checks(decision: Decision) -> Iterator[str]:
    for check in decision.checks:
        yield f"Check {_code(check.name)} {escape(phrases.check_state(check))}."
        yield "" if check.passed else _fenced(check.output)


def _notices(decision: Decision) -> Iterator[str]:
    yield "\n".join(f"- {escape(note)}" for note in phrases.notes(decision))


def _steps(decision: Decision) -> Iterator[str]:
    if decision.steps:
        yield "### Next"
        yield _list_of_steps(decision)


def _list_of_steps(decision: Decision) -> str:
    return "\n".join(f"- {escape(s.text)}" + (f": {_code(s.command)}" if s.command else "") for s in decision.steps)


def _details(decision: Decision) -> Iterator[str]:
    files = decision.change.files
    rows = [[_code(file.path), escape(phrases.file_state(file))] for file in files]
    yield _folded(count(len(files), "file"), _table(["File", "Change"], rows))
    yield f"<sub>git panel, {escape(phrases.provenance(decision))}</sub>"
