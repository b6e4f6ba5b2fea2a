"""A job on a pull request: read its notes, state and commands, review, and bring the comment up to date."""

from dataclasses import replace as replace_field

import msgspec
from msgspec.structs import replace

from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git.receipts import FETCH_ONLY
from panelkit.model.change import Change
from panelkit.model.decision import Decision, Obstacle, Step, in_one_line
from panelkit.model.errors import UsageError
from panelkit.model.rows import Answer, Raised
from panelkit.report import render
from panelkit.teams.check import import_receipts
from panelkit.teams.forge.api import ForgeDown, ForgeError, ForgeRefused
from panelkit.teams.forge.apply_commands import carry_out_commands
from panelkit.teams.forge.comment import OwnComment, comment_body, find_own_comment, is_ours, publish
from panelkit.teams.forge.pull_request import PullRequest
from panelkit.teams.forge.state import JobState, from_before_the_record, newest_first, read_state, with_rows
from panelkit.teams.next_steps import for_the_job, for_the_pull_request, range_of_change

NOTICES_SHOWN = 10  # about commands; anybody can write those


class PullRequestJob:
    """`in_queue` is for a merge queue's commit. It has the pull request's findings, but must not speak for its head."""

    def __init__(
        self, pull: PullRequest, context: ReviewContext, change: Change, remote: str | None, *, in_queue: bool
    ) -> None:
        self.pull = pull
        self.context = context
        self.change = replace(change, thread=f"pull request {pull.number}")  # no branch can have that name
        self.remote = remote
        self.in_queue = in_queue
        self.head = ""
        self.own: OwnComment | None = None
        self.state = JobState()
        self.notices: list[str] = []

    def run(self) -> Decision:
        try:
            body = self._read()
        except ForgeDown as error:
            import_receipts(self.context, self.change)
            return _without_the_forge(self._review(""), error)
        decision = self._review(body)
        decision = for_the_pull_request(decision, range_of_change(self.context.repo, self.change))
        decision = replace(decision, notices=[*decision.notices, *self.notices])
        if self.in_queue:
            return decision
        try:
            problem = self._write(decision)
        except ForgeRefused as error:
            problem = f"{error.message}. The token may only read, as on a pull request from a fork."
        except ForgeError as error:
            problem = f"{error.message}. The next job will ask the board again."
        if problem:
            decision.notices.append(f"The verdict stands, but the comment was not brought up to date: {problem}")
        return decision

    def _read(self) -> str:
        """Put what earlier jobs and people have said on record. Returns the pull request's body."""
        details = self.pull.details()
        self.head = details.head.sha
        self._require_the_head()
        comments = self.pull.comments()
        self.own = find_own_comment(self.pull, comments)
        state = read_state(self.own.state) if self.own and self.own.state else None
        if self.own and state is None:
            self.notices.append("The earlier comment was edited by somebody else or is damaged, so it was not used.")
        state = state or JobState()

        record = self.context.record
        self._fetch_earlier_heads(state)
        if state.heads and not state.rows and self.own and self.own.state:
            state = from_before_the_record(state, self.own.state, self.context, self.change.thread)
        record.add(state.rows, state.ids)
        import_receipts(self.context, self.change)
        self.notices += carry_out_commands(self.pull, comments, state, record, self.context.scanner)[-NOTICES_SHOWN:]
        self.state = replace(state, last_comment=max([state.last_comment, *(comment.id for comment in comments)]))
        return details.body or ""

    def _require_the_head(self) -> None:
        """B may also be the merge commit that a forge makes for its jobs."""
        tip = self.change.tip or ""
        merged = self.change.commits[-1].parents[1:] if self.change.commits else ()
        if not self.in_queue and self.head not in (tip, *merged):
            raise UsageError(
                f"the head of {self.pull.name} is {self.head[:12]}, but the range ends at {tip[:12]}",
                "After a newer push, the job of that push reports. Otherwise end the range at the pull request's head.",
            )

    def _fetch_earlier_heads(self, state: JobState) -> None:
        """Findings are followed from the tree in which they were raised, which a forced push has left on no branch."""
        repo = self.context.repo
        trees = {row.version.head for row in state.rows if isinstance(row, Raised | Answer)}
        for head in state.heads:
            if self.remote is None or (state.rows and all(map(repo.objects.info, trees))):
                return
            if not repo.objects.info(head):  # if the forge has dropped it, its findings count as edited
                repo.call("fetch", *FETCH_ONLY, "--", self.remote, head)

    def _review(self, body: str) -> Decision:
        options = replace_field(self.context.options, pull_request_body=body)
        return review(replace_field(self.context, options=options), self.change)

    def _write(self, decision: Decision) -> str | None:
        """Returns why the comment was left as it is, if it was."""
        comments = self.pull.comments()
        bodies = [comment.body for comment in comments if is_ours(self.pull, comment)]
        was_rewritten = bodies[-1:] != ([self.own.comment.body] if self.own else [])
        if was_rewritten and self.pull.details().head.sha != self.head:
            return "the job of a newer push has written it meanwhile."

        newest = max([self.state.last_comment, *(comment.id for comment in comments)])
        open_ids = [finding.id for finding in decision.findings if finding.state == "open"]
        state = replace(
            self.state,
            open_after={name: self.state.open_after.get(name, newest) for name in open_ids},
            heads=newest_first(self.head, self.state.heads),
            changes=newest_first(decision.change.id, self.state.changes),
        )
        kept = with_rows(state, self.context.record, self.change.thread)
        if not kept.heads:
            decision.notices.append("The findings do not fit in a comment, so `/panel` commands cannot answer them.")
        elif not kept.changes:
            decision.notices.append("The answers do not fit in a comment, so the next job will ask the board again.")
        body = comment_body(self.pull, render(decision, "markdown"), self._footer(decision), msgspec.json.encode(kept))
        publish(self.pull, self.own, comments, body)
        return None

    def _footer(self, decision: Decision) -> str:
        footer = f"This is about commit {self.head[:12]}."
        if any(finding.state == "open" for finding in decision.findings):
            footer += (
                " If you may write to this repository, answer a finding in a new comment with"
                " `/panel reply ID TEXT`, `/panel dismiss ID REASON` or `/panel later ID REASON`."
            )
        return footer


def _without_the_forge(decision: Decision, error: ForgeDown) -> Decision:
    """A refusal stands. An approval is no pass: the board saw neither the request's criteria nor its open findings."""
    text = f"the pull request could not be read ({error.message})"
    if decision.outcome != "pass":
        notice = f"This review had neither the notes nor the dismissals of the pull request, as {text}."
        return for_the_job(replace(decision, notices=[*decision.notices, notice]))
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
