"""A run as GitHub-flavoured Markdown, for a pull request and for the run's report.md."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from panelkit.bundle.instructions import fenced
from panelkit.model.decision import Decision
from panelkit.model.review import Finding
from panelkit.model.words import count, shortened
from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines
from panelkit.report.phrases import joined, optional

# A forge turns mentions, references and addresses into links even when they are escaped, but not inside code.
_AS_CODE = re.compile(r"(`[^`]+`|(?<![^\s(])[^\s`(]*(?:@|://|www\.|#\d)[^\s`)]*(?<![.,;]))", re.I)
_MARKUP = re.compile(
    r"[\\`*\[\]<>&~$@]|(?<![^\W_])_|_(?![^\W_])|^[#=+:-]|#$|(?<=\d)[.)](?=\s|$)|:(?=//)|(?<=www)\.", re.I
)
COMMENT_END = "</details>"  # the last fold of a comment is left open, as a long one is cut inside it
LINES_SHOWN = 8  # of each list in a comment
SCENARIO_SHOWN = 200  # characters


def render(decision: Decision) -> str:
    blocks = [f"## {escape(phrases.conclusion(decision))}", escape(phrases.scope(decision))]
    for section in (_seats, _criteria, _findings, _secrets, _checks, _notices, _steps, _settled, _details):
        blocks += section(decision)
    return joined("\n\n", *blocks) + "\n"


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
    lines = []
    for finding in decision.findings:
        if finding.state == "open" and not finding.landed:
            lines.append(_finding_line(finding, url_of))
    blocks = [f"### {escape(phrases.conclusion(decision))}", _short_list(lines, "open findings")]
    if waivers:
        lines = [f"**{escape(how)}** {escape(words)}" for how, words in waivers]
        blocks += ["**Waived**", _short_list(lines, "waivers")]
    failures = [f"{leg.seat}: {leg.remedy}" for leg in decision.legs if leg.remedy]
    if notes := [*notices, *failures]:
        blocks += ["**Notes**", _short_list(list(map(escape, notes)), "notes")]
    if decision.steps and not decision.blocking_findings:
        blocks += [*_steps(decision, "**Next**"), *_secrets(decision)]
    usage = _table(["Comment", "To"], [[_code(command), what] for command, what in commands.items()])
    blocks.append(_folded("How to answer, if you may write to this repository", usage))
    blocks.append(f"<details><summary>Seats, and the full report on commit {escape(commit[:12])}</summary>")
    for section in (_seats, _criteria, _findings, _checks, _notices, _steps, _settled, _details):
        blocks += section(decision)
    return joined("\n\n", *blocks)


def _finding_line(finding: Finding, url_of: Callable[[str, int | None], str]) -> str:
    place = _code(phrases.place(finding))
    if finding.path and finding.located:
        place = f"[{place}]({url_of(finding.path, finding.line)})"
    line = joined(" ", f"**{finding.id}**", phrases.grade(finding), place, f"**{escape(finding.title)}**")
    if finding.blocks:
        line += optional("<br>{}", escape(shortened(" ".join(phrases.scenario(finding).split()), SCENARIO_SHOWN)))
    return line


def _short_list(items: Sequence[str], what: str) -> str:
    shown, rest = items[:LINES_SHOWN], items[LINES_SHOWN:]
    return joined("\n\n", _bullets(shown), _folded(f"More {what} ({len(rest):,})", _bullets(rest)))


# The sections. An empty block is left out


def _seats(decision: Decision) -> Iterator[str]:
    rows = []
    for leg in decision.legs:
        answer = f"**{phrases.answer(leg)}**" if leg.refuses else phrases.answer(leg)
        details = joined("; ", *phrases.remarks(leg), leg.remedy, phrases.usage(leg))
        rows.append([escape(leg.seat), answer, phrases.effort(leg), escape(details)])
    yield _table(["Seat", "Answer", "Time", "Details"], rows)


def _criteria(decision: Decision) -> Iterator[str]:
    (judges, said), rows = phrases.judgements(decision), []
    for criterion in decision.criteria:
        words = [word.replace("unmet", "**unmet**") for word in said[criterion.id]]
        rows.append([criterion.id, escape(criterion.text), *words])
    yield _table(["", "Criterion", *map(escape, judges)], rows)


def _findings(decision: Decision) -> Iterator[str]:
    still_open, _ = phrases.open_and_settled(decision)
    for group in still_open:
        yield from _group(group, "###")
    speakers = decision.legs if decision.change.kind == "question" else phrases.unexplained(decision)
    for leg in speakers:
        if leg.prose:
            yield f"### {escape(leg.seat)} says"
            yield _quoted(leg.prose)


def _settled(decision: Decision) -> Iterator[str]:
    _, settled = phrases.open_and_settled(decision)
    if settled:
        yield "### Settled findings"
    for group in settled:
        yield from _group(group, "####")


def _group(group: list[Finding], level: str) -> Iterator[str]:
    """The code is quoted once, under the first finding of its line."""
    for finding in group:
        yield f"{level} {finding.id} {phrases.grade(finding)}: {escape(finding.title)}"
        yield joined(" · ", _code(phrases.place(finding)), escape(phrases.credit(finding)))
        yield escape(" ".join(phrases.settlement(finding).split()))
        if finding is group[0]:
            yield _fenced("\n".join(f"{code.line:>4} | {code.text}" for code in phrases.shared_excerpt(group)))
        yield _quoted(phrases.scenario(finding))
        yield _fenced(phrases.defect(finding))
        for caption, text in phrases.script_texts(finding):
            yield _folded(caption, _fenced(text))
        for remark in finding.remarks:
            yield _quoted(phrases.remark(remark))


def _secrets(decision: Decision) -> Iterator[str]:
    rows = [[_code(each.masked), escape(each.rule), _code(phrases.secret_place(each))] for each in decision.secrets]
    yield _table(["Secret", "Rule", "Place"], rows)


def _checks(decision: Decision) -> Iterator[str]:
    for check in decision.checks:
        state, _ = phrases.check_state(check)
        yield f"Check {_code(check.name)} {escape(state)}."
        if not check.passed:
            yield _fenced(check.output)


def _notices(decision: Decision) -> Iterator[str]:
    yield _bullets(map(escape, phrases.notes(decision)))


def _steps(decision: Decision, heading: str = "### Next") -> Iterator[str]:
    if decision.steps:
        yield heading
        yield _bullets(joined(": ", escape(step.text), _code(step.command)) for step in decision.steps)


def _details(decision: Decision) -> Iterator[str]:
    rows = []
    for file in decision.change.files:
        state, _ = phrases.file_state(file)
        rows.append([_code(file.path), escape(state)])
    yield _folded(count(len(rows), "file"), _table(["File", "Change"], rows))
    yield f"<sub>git panel, {escape(phrases.provenance(decision))}</sub>"


# Markup. Each gives nothing for nothing


def escape(untrusted: str) -> str:
    """One line that renders as the text that it is."""
    written = ""
    for index, piece in enumerate(_AS_CODE.split(plain(untrusted).strip())):
        if index % 2 == 0:
            written += _MARKUP.sub(r"\\\g<0>", piece)
        elif written.endswith("`"):
            written += " " + _code(piece.strip("`"))
        else:
            written += _code(piece.strip("`"))
    return written


def _code(untrusted: str) -> str:
    text = plain(untrusted)
    if "`" not in text:
        return optional("`{}`", text)
    ticks = "`" + max(re.findall("`+", text), key=len)
    return f"{ticks} {text} {ticks}"


def _fenced(untrusted: str) -> str:
    text = "\n".join(plain_lines(untrusted))
    return text and fenced(f"{text}\n")


def _quoted(untrusted: str) -> str:
    return untrusted and "\n".join(f"> {escape(line)}".rstrip() for line in plain_lines(untrusted))


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    lines = []
    for row in [head, ["---"] * len(head), *rows]:
        cells = " | ".join(cell.replace("|", "\\|") for cell in row)
        lines.append(f"| {cells} |")
    return "\n".join(lines)


def _folded(summary: str, body: str) -> str:
    return body and f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
