"""A job on a pull request: read its notes, state and commands, review, and bring the comment up to date."""

from functools import partial

import msgspec
from msgspec.structs import replace

from panelkit.git.receipts import FETCH_ONLY
from panelkit.model.decision import Decision, Obstacle, Step, in_one_line
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.model.rows import Answer, Raised
from panelkit.report.markdown import COMMENT_END, render_comment
from panelkit.teams.check import Check
from panelkit.teams.forge import comment
from panelkit.teams.forge.api import ForgeDown, ForgeError, ForgeRefused
from panelkit.teams.forge.commands import USAGE, Commands
from panelkit.teams.forge.comment import JobState, OwnComment
from panelkit.teams.forge.pull_request import Branch, Details, PullRequest
from panelkit.teams.messages import for_the_job

NOTICES_SHOWN = 10  # about commands; anybody can write those
KEPT = 20  # earlier versions of the pull request


class PullRequestJob:
    """`in_queue` is for a merge queue's commit. It has the pull request's findings, but must not speak for its head."""

    def __init__(self, pull: PullRequest, check: Check, remote: str | None, *, in_queue: bool) -> None:
        self.pull = pull
        self.check = check
        self.context = check.context
        self.change = check.change
        self.remote = remote
        self.in_queue = in_queue
        self.details = Details(Branch())
        self.own: OwnComment | None = None
        self.state = JobState()
        self.notices: list[str] = []

    def run(self) -> Decision:
        check = self.check
        advised = partial(for_the_job, commits=check.commits, has_page=True, takes_receipts=check.takes_receipts)
        try:
            self._read()
        except ForgeDown as error:
            check.import_receipts()
            return _without_the_forge(advised(check.review("")), error)
        reviewed = check.review(self.details.body or "")
        decision = advised(check.conclude(reviewed, self.state.confirmed, self.state.others, self.state.changes))
        decision.notices += self.notices
        if self.in_queue:
            return decision
        try:
            problem = self._write(decision, None if reviewed.outcome == "pass" else _in_brief(reviewed))
        except ForgeRefused as error:
            problem = f"{error.message}. The token may only read, as on a pull request from a fork."
        except ForgeError as error:
            problem = f"{error.message}. The next job will ask the board again."
        if problem:
            decision.notices.append(f"The verdict stands, but the comment was not brought up to date: {problem}")
        return decision

    def _read(self) -> None:
        """Put on record what earlier jobs, receipts and people have said."""
        self.details = self.pull.first_details()
        self._require_the_head()
        comments = self.pull.comments()
        self.own = comment.find_own_comment(self.pull, comments)
        data = self.own.state if self.own else None
        state = comment.read_state(data) if data else None
        if self.own and state is None:
            self.notices.append("The earlier comment was edited by somebody else or is damaged, so it was not used.")
        state = state or JobState()

        self._fetch_earlier_heads(state)
        if data and state.ledger:
            state = comment.from_before_the_record(state, data, self.context, self.change.thread)
        if state.heads[:1] != [self.details.head.sha]:
            state = replace(state, waived_after={}, confirmed={}, failed=None)
        self.context.record.add(state.rows, state.ids)
        self.check.import_receipts()
        self.notices += Commands(self.context, self.pull, self.details, state).carry_out(comments)[-NOTICES_SHOWN:]
        self.state = state

    def _require_the_head(self) -> None:
        """B may also be the merge commit that a forge makes for its jobs."""
        tip = self.change.tip or ""
        merged = self.change.commits[-1].parents[1:] if self.change.commits else ()
        if not self.in_queue and self.details.head.sha not in (tip, *merged):
            raise UsageError(
                f"the head of {self.pull.name} is {self.details.head.sha[:12]}, but the range ends at {tip[:12]}",
                "After a newer push, the job of that push reports. Otherwise end the range at the pull request's head.",
            )

    def _fetch_earlier_heads(self, state: JobState) -> None:
        """Findings are followed from the tree in which they were raised, which a forced push has left on no branch."""
        repo = self.context.repo
        trees = {row.version.head for row in state.rows if isinstance(row, Raised | Answer)}
        for head in state.heads:
            if self.remote is None or (not state.ledger and all(map(repo.objects.info, trees))):
                return
            if not repo.objects.info(head):  # if the forge has dropped it, its findings count as edited
                repo.call("fetch", *FETCH_ONLY, "--", self.remote, head)

    def _write(self, decision: Decision, failed: Decision | None) -> str | None:
        """Returns why the comment was left as it is, if it was."""
        comments = self.pull.comments()
        bodies = [each.body for each in comments if comment.is_ours(self.pull, each)]
        was_rewritten = bodies[-1:] != ([self.own.comment.body] if self.own else [])
        if was_rewritten and self.pull.details().head.sha != self.details.head.sha:
            return "the job of a newer push has written it meanwhile."

        newest = max([self.state.last_comment, *(each.id for each in comments)])
        state = comment.with_rows(self._next_state(decision, failed, newest), self.context.record, self.change.thread)
        if not state.heads:
            self.notices.append("The findings do not fit in a comment, so `/panel` commands cannot answer them.")
        elif not state.changes:
            self.notices.append("The answers do not fit in a comment, so the next job will ask the board again.")
        decision.notices = list(dict.fromkeys([*decision.notices, *self.notices]))
        body = comment.comment_body(self.pull, self._report(decision), COMMENT_END, msgspec.json.encode(state))
        comment.publish(self.pull, self.own, comments, body)
        return None

    def _next_state(self, decision: Decision, failed: Decision | None, newest: int) -> JobState:
        """`newest` is the id of the newest comment. Whatever is shown for the first time now comes after it."""
        old = self.state
        findings = [*decision.findings, *decision.settled]
        return replace(
            old,
            ids=old.ids | self.context.record.ids(finding.key for finding in findings),
            open_after={each.id: old.open_after.get(each.id, newest) for each in findings if each.state == "open"},
            waived_after={each.key: old.waived_after.get(each.key, newest) for each in self.check.waivers},
            failed=failed,
            failed_after=old.failed_after if _what_failed(old.failed) == _what_failed(failed) else newest,
            heads=list(dict.fromkeys([self.details.head.sha, *old.heads]))[:KEPT],
            changes=list(dict.fromkeys([decision.change.id, *old.changes]))[:KEPT],
        )

    def _report(self, decision: Decision) -> str:
        waivers, unconfirmed = [], self.check.unconfirmed
        for waiver in self.check.waivers:
            waivers.append((f"{waiver.kind}, unconfirmed" if waiver in unconfirmed else waiver.kind, waiver.in_words))
        notices = [f"Not covered: {line}" for line in self.check.missing if decision.outcome == "incomplete"]
        return render_comment(
            decision,
            commit=self.details.head.sha,
            url_of=partial(self.pull.line_url, self.details),
            waivers=waivers,
            notices=[*notices, *self.notices],
            commands=USAGE,
        )


def _in_brief(decision: Decision) -> Decision:
    """As much of a run as an override of it needs."""
    findings = []
    for each in decision.blocking_findings:
        findings.append(Finding(id=each.id, key=each.key, severity=each.severity, title="", seats=each.seats))
    change = replace(decision.change, files=decision.change.files[:1])
    legs = [replace(leg, prose="") for leg in decision.legs]
    return replace(decision, change=change, legs=legs, findings=findings, settled=[], notices=[], artifacts="")


def _what_failed(failed: Decision | None) -> set[str]:
    if failed is None:
        return set()
    return {each.key for each in failed.obstacles if not each.override} | {each.key for each in failed.findings}


def _without_the_forge(decision: Decision, error: ForgeDown) -> Decision:
    """A refusal stands. An approval is no pass: the board saw neither the request's criteria nor its open findings."""
    text = f"the pull request could not be read ({error.message})"
    if decision.outcome != "pass":
        notice = f"This review had neither the notes nor the dismissals of the pull request, as {text}."
        return replace(decision, notices=[*decision.notices, notice])
    steps = [Step("run the job again once the forge answers")]
    return replace(
        decision,
        outcome="incomplete",
        reason="fault",
        summary=text,
        obstacles=[Obstacle(reason="fault", key="fault:forge", text=text), *decision.obstacles],
        steps=steps,
        next=in_one_line(steps),
    )
