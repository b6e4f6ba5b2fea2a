"""A finding in a reply. Models vary its keys and shapes, so every value validates and none is refused."""

import re
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from panelkit.model.review import Finding, Severity
from panelkit.reply import values
from panelkit.reply.values import as_text, ids_in, is_nothing, read_severity

_PATH_WITH_LINE = re.compile(r"(.+?)(?::L?|#L|,? \(?lines? )(\d+(?:[-\u2013]L?\d+|:\d+)?)\)?")
_LINE_NUMBER = re.compile(r"(?<!\d)(?<!\d:)(?<!^-)(?<!col )(?<!column )\d{1,9}(?!\d)")
_FENCED = re.compile(r"\s*(`{3,})\w*[ \r]*\n(?P<code>.*\n)\1\s*", re.S)


def _read_place(path: str, lines: str) -> tuple[str | None, int | None, int | None]:
    """The file, first line and last line. The lines may also be part of the path, as in `a.py:12-15`."""
    path = path.strip("`")
    numbers = _LINE_NUMBER.findall(lines)
    if match := _PATH_WITH_LINE.fullmatch(path[:1000]):
        path = match[1]
        numbers = numbers or _LINE_NUMBER.findall(match[2])
    first, last = min(map(int, numbers), default=0), max(map(int, numbers), default=0)
    return None if is_nothing(path) else path, first or None, last if last > first > 0 else None


def _as_script(value: object) -> str:
    """A script as it was written. It may come as a list of lines, or in a code fence, which sh would try to run."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    if not isinstance(value, str):
        return ""
    fenced = _FENCED.fullmatch(value)
    script = fenced["code"] if fenced else value
    return script.encode(errors="replace").decode()


def _named(*keys: str) -> Any:
    return Field(default="", validation_alias=AliasChoices(*keys), validate_default=True)


Text = Annotated[str, BeforeValidator(as_text)]
Script = Annotated[str, BeforeValidator(_as_script)]


class WrittenFinding(BaseModel):
    """A finding as a model wrote it."""

    id: Text = ""
    severity: Text = _named(*values.SEVERITY_KEYS)
    blocking: Text = _named("blocking", "is_blocking", "blocker")
    path: Text = _named(*values.PATH_KEYS)
    line: Text = _named("line", "lines", "line_number", "line_range", "start_line", "line_start", "lineno")
    end_line: Text = _named("end_line", "line_end")
    title: Text = _named(*values.TITLE_KEYS)
    scenario: Text = _named(*values.SCENARIO_KEYS, "reason")
    criteria: Text = _named(*values.CRITERIA_KEYS, "criterion")
    status: Text = ""
    script: Script = ""
    reopens: Text = ""

    def to_finding(self, refused: bool) -> Finding:
        """The finding as it is stored. `refused` is whether the reply's verdict is DISAGREE."""
        path, line, end_line = _read_place(self.path, f"{self.line} {self.end_line}")
        first_sentence = re.split(r"(?<=[.!?])\s|\n", self.scenario)[0]
        title = self.title or first_sentence or "No title given"
        return Finding(
            id=self.id.upper() if re.fullmatch(r"[Ff]\d{1,9}", self.id) else "",
            severity=self._severity(refused),
            path=path,
            line=line,
            end_line=end_line,
            title=" ".join(title.split()),
            scenario="" if self.scenario == title else self.scenario,
            criteria=ids_in(self.criteria, "A"),
            script=self.script,
            reopens=next(iter(ids_in(self.reopens, "F")), ""),
        )

    def _severity(self, refused: bool) -> Severity:
        """Where the finding does not say, the verdict decides."""
        flag = self.blocking.lower()
        if flag in ("true", "yes"):
            return "blocking"
        if self.severity:
            return read_severity(self.severity)
        if flag in ("false", "no") or not (flag or refused):
            return "warning"
        return "blocking"
