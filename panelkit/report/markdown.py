"""A run as GitHub-flavoured Markdown, for a pull request and for the run's report.md."""

import re
from collections.abc import Iterator, Sequence

from panelkit.model.decision import Decision
from panelkit.model.review import CodeLine, Finding
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines
from panelkit.report.grouping import all_groups, shared_excerpt

# A forge turns mentions, references and addresses into links even when they are escaped, but not inside code.
_AS_CODE = re.compile(r"(`[^`]+`|(?<![^\s(])[^\s`(]*(?:@|://|www\.|#\d)[^\s`)]*)", re.I)
_MARKUP = re.compile(
    r"[\\`*\[\]<>&~$@]|(?<![^\W_])_|_(?![^\W_])|^[#=+:-]|#$|(?<=\d)[.)](?=\s|$)|:(?=//)|(?<=www)\.", re.I
)


def render(decision: Decision) -> str:
    sections = (_heading, _seats, _criteria, _findings, _secrets, _checks, _notices, _steps, _settled, _details)
    return "\n\n".join(block for section in sections for block in section(decision) if block) + "\n"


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
        yield "\n".join(f"- {escape(s.text)}" + (f": {_code(s.command)}" if s.command else "") for s in decision.steps)


def _details(decision: Decision) -> Iterator[str]:
    files = decision.change.files
    rows = [[_code(file.path), escape(phrases.file_state(file))] for file in files]
    yield _folded(count(len(files), "file"), _table(["File", "Change"], rows))
    yield f"<sub>git panel, {escape(phrases.provenance(decision))}</sub>"
