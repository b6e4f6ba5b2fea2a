"""A finding in a reply. Models vary its keys and shapes, so every value validates and none is refused."""

import re
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from panelkit.model.review import Finding
from panelkit.reply import values
from panelkit.reply.values import as_script, as_text, ids_in, read_place, read_severity


def _named(*keys: str) -> Any:
    return Field(default="", validation_alias=AliasChoices(*keys), validate_default=True)


Text = Annotated[str, BeforeValidator(as_text)]
Script = Annotated[str, BeforeValidator(as_script)]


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
        """The finding as it is stored. Where it has no severity, the verdict decides: `refused` makes it block."""
        if self.blocking.lower() in ("true", "yes"):
            severity = "blocking"
        elif self.blocking.lower() in ("false", "no"):
            severity = self.severity or "warning"
        else:
            severity = self.severity or ("blocking" if refused or self.blocking else "warning")
        path, line, end_line = read_place(self.path, f"{self.line} {self.end_line}")
        first_sentence = re.split(r"(?<=[.!?])\s|\n", self.scenario)[0]
        title = self.title or first_sentence or "No title given"
        return Finding(
            id=self.id.upper() if re.fullmatch(r"[Ff]\d{1,9}", self.id) else "",
            severity=read_severity(severity),
            path=path,
            line=line,
            end_line=end_line,
            title=" ".join(title.split()),
            scenario="" if self.scenario == title else self.scenario,
            criteria=ids_in(self.criteria, "A"),
            script=self.script,
            reopens=next(iter(ids_in(self.reopens, "F")), ""),
        )
