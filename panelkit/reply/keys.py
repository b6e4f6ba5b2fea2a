"""The names that models give to the same thing in JSON. Where several are there, the first counts."""

FINDINGS_KEYS = ("findings", "issues", "problems", "defects", "finding")
CRITERIA_KEYS = ("criteria", "acceptance_criteria", "acceptance")
SEVERITY_KEYS = ("severity", "level", "priority")
PATH_KEYS = ("path", "file", "filename", "file_path", "filepath", "location")
TITLE_KEYS = ("title", "summary", "issue", "problem", "message", "finding")
SCENARIO_KEYS = tuple("scenario failing_scenario failure_scenario description details detail explanation body".split())
JUDGEMENT_KEYS = ("status", "judgement", "judgment", "result", "verdict", "state", "met")
RESOLVED_KEYS = ("resolved", "resolved_findings", "fixed")
