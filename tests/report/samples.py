"""Decisions to report on."""

from msgspec.structs import replace

from panelkit.model.change import FileChange, FileDiff
from panelkit.model.decision import ChangeSummary, CheckResult, Decision, Leg, Obstacle, Secret, Step
from panelkit.model.review import CodeLine, Criterion, Finding, Remark, Repro
from panelkit.store.files import Store
from panelkit.store.runs import Run

HOSTILE = (
    "\x1b[2J\x1b]0;title\x07\x9b1m\u202e[bold red]x[/] :smile: </pre><script>document.title='ran'</script>"
    '"><img src="x.png" onerror="document.title=1"> ![i](x.png) [l](x.html) @all | `a` ```\r\n\n# big\n```\n<!--'
)
DIFF = FileDiff(
    path="shop/refund.py",
    status="modified",
    hunks="@@ -25,3 +25,4 @@ class Charge:\n def refund(charge, amount):\n-    return False\n"
    "+    remaining = charge.amount\n+    if amount <= remaining:\n         return True\n",
)


def leg(seat, verdict="AGREE", **fields):
    defaults = {"vendor": seat, "status": "OK", "refuses": verdict == "DISAGREE", "seconds": 31.0}
    return Leg(seat=seat, verdict=verdict, **{**defaults, **fields})


def finding(**fields):
    found = Finding(
        id="F1",
        severity="blocking",
        path="shop/refund.py",
        line=27,
        title="A refund can exceed the charge",
        seats=["codex"],
        criteria=["A2"],
        scenario="Two refunds of 60 against a charge of 100 both succeed.",
        excerpt=[CodeLine(26, "    remaining = charge.amount"), CodeLine(27, "    if amount <= remaining:")],
    )
    return replace(found, **fields)


def change(*more_files, **fields):
    files = [FileChange(path="shop/refund.py", reviewed=True, added=2, removed=1), *more_files]
    summary = ChangeSummary(id="c1", base="b", head="h", files=files, kind="push", label="2 commits to origin/feature")
    return replace(summary, **fields)


def blocked(**fields):
    decision = Decision(
        run="20260301-093000-7f3a",
        time="2026-03-01T09:30:00.000000Z",
        outcome="blocked",
        reason="disagree",
        summary="codex disagrees",
        next="fix it",
        change=change(),
        criteria=[Criterion("A1", "Each refund is logged"), Criterion("A2", "Refunds never exceed the charge")],
        legs=[
            leg("codex", "DISAGREE", seconds=48, criteria={"A1": "met", "A2": "unmet"}, prose="I traced it."),
            leg("claude", reused=True, criteria={"A1": "met", "A2": "unclear"}),
            leg("agy"),
        ],
        findings=[finding()],
        obstacles=[Obstacle(reason="disagree", key="refusal:codex", text="codex disagrees", seat="codex")],
        steps=[
            Step("fix it and push again, or read more", "git panel show"),
            Step("accept the risk, on record", 'git panel override --reason "..."'),
        ],
        artifacts="/nowhere/runs/20260301-093000-7f3a",
    )
    return replace(decision, **fields)


def passed(**fields):
    clean = {"legs": [leg("codex"), leg("claude")], "findings": [], "obstacles": [], "steps": [], "next": ""}
    return blocked(**{"outcome": "pass", "reason": "approved", "summary": "approved", **clean, **fields})


SETTLED = blocked(
    outcome="pass",
    reason="overridden",
    summary="1 finding dismissed and 1 deferred",
    steps=[],
    obstacles=[Obstacle(reason="disagree", key="refusal:codex", text="codex disagrees", seat="codex", override="why")],
    lifted=["refusal:codex"],
    findings=[
        finding(state="dismissed", who="Ann", agent="claude-code", reason="The caller checks it"),
        finding(id="F2", line=26, state="deferred", who="Bob", reason="Goes with the new parser"),
    ],
    settled=[
        finding(id="F3", line=3, excerpt=[], state="fixed", who="codex"),
        finding(
            id="F4",
            line=4,
            excerpt=[],
            state="withdrawn",
            who="agy",
            remarks=[Remark("Ann", "It is locked"), Remark("agy", "So it is", from_seat=True)],
        ),
    ],
)


def everything(text):
    """A decision with every part there is, and this text wherever a user, a diff or a reviewer can put text."""
    ran = {"script": text, "repro": Repro(status="reproduced", defect=text, head_output=text, base_output=text)}
    return blocked(
        summary=text,
        board=text,
        change=change(
            FileChange(path=text, reviewed=True, status="renamed", old_path=text),
            FileChange(path=f"{text}.png", reviewed=False, why="binary"),
            label=text,
        ),
        criteria=[Criterion("A1", text, text)],
        legs=[
            leg("codex", "DISAGREE", prose=text, criteria={"A1": "unmet"}),
            leg("claude", None, status="ERROR", detail=text, remedy=text, fallback=text),
            leg("agy", vendor=text, model=text, answered_model=text, model_mismatch=True),
        ],
        findings=[
            finding(
                severity="warning",
                path=text,
                line=1,
                title=text,
                scenario=f"{text}\n{text}",
                excerpt=[CodeLine(1, text)],
            ),
            finding(id="F2", path=text, title=text, scenario=text, seats=["agy"], located=False, excerpt=[], **ran),
        ],
        settled=[finding(id="F3", state="dismissed", who=text, agent=text, reason=text, remarks=[Remark(text, text)])],
        secrets=[Secret(rule=text, fingerprint="f", masked=text, where=text, line=1, commit="abc")],
        checks=[CheckResult(name=text, passed=False, detail=text, output=text)],
        obstacles=[
            Obstacle(reason="fault", key="k", text=f"{text}!"),
            Obstacle(reason="leg", key="l", text=text, override=text),
        ],
        notices=[text],
        steps=[Step(text, text)],
    )


def saved(folder, decision, diffs=(DIFF,), reply="The whole reply.\nDISAGREE"):
    """The decision with a real folder of artifacts."""
    run = Run(Store(folder))
    run.write_prompt("", "", diffs)
    run.add_to_leg("codex", reply, "")
    return replace(decision, artifacts=str(run.folder))
