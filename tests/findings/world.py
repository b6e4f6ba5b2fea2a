"""Real git and the real record, with replies handed in directly in place of a seat's process."""

from contextlib import closing, contextmanager
from itertools import count

from panelkit.config.load import load_config
from panelkit.findings.locations import locate
from panelkit.findings.migration import open_record
from panelkit.findings.replies import Question, statements_of
from panelkit.findings.work import Work
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.git.worktree import my_work
from panelkit.model.decision import Leg
from panelkit.model.review import Finding, ParsedReply
from panelkit.model.rows import Settled
from panelkit.store.runs import now

PAD = "".join(f"pad_{number} = {number}\n" for number in range(9))
BUG = "refund(twice)\n"
REFUSED = {"a.py": PAD + BUG + PAD.replace("pad", "end")}
RUNS = count(1)


def found(title="A refund is paid twice", line=10, severity="blocking", path="a.py", **more):
    return Finding(severity=severity, title=title, path=path, line=line, **more)


class World:
    def __init__(self, repo):
        self.repo = repo
        self.commit, self.git = repo.commit, repo.git

    @contextmanager
    def _work(self):
        repo = Repo.discover()
        with closing(repo.objects), scratch(repo) as git:
            config = load_config(repo)
            yield Work(config, git, my_work(config.branch_rules)), open_record(repo)

    def say(self, *findings, seat="ann", verdict=None, question=None, **reply):
        """A seat answers about the unpushed and staged work. Returns its leg."""
        with self._work() as (work, record):

            def read(path):
                text = work.texts.text(work.texts.blob(work.change.head, path)).content
                return text.decode().splitlines() or None

            refuses = any(finding.severity == "blocking" for finding in findings)
            verdict = verdict or ("DISAGREE" if refuses else "AGREE")
            leg = Leg(seat=seat, vendor=seat, status="OK", verdict=verdict, run=f"{next(RUNS):015}")
            shown = [standing for standing in work.findings(record) if standing.raised]
            said = ParsedReply(findings=[locate(finding, read) for finding in findings], **reply)
            asked = Question(**{"seat_key": seat, "speaks_for": {seat}, "shown": shown, **(question or {})})
            leg, statements = statements_of(leg, said, asked, work, record)
            record.add(statements)
        return leg

    def findings(self):
        with self._work() as (work, record):
            return [standing.as_finding() for standing in work.findings(record, everything=True)]

    def blocking(self):
        with self._work() as (work, record):
            return sorted(standing.case.id for standing in work.findings(record) if standing.blocks)

    def states(self):
        return {finding.id: finding.state for finding in self.findings()}

    def dismiss(self, name="F1"):
        [finding] = [finding for finding in self.findings() if finding.id == name]
        with self._work() as (_, record):
            record.add([Settled(finding=finding.key, state="dismissed", reason="Meant", who="Ann", time=now())])

    def land(self):
        """Put HEAD on the remote's main, unchecked."""
        self.git("push", "-q", "origin", "HEAD:main")
