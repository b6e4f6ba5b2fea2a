"""Taking over the open findings and refusals of a store that has rounds/ and no ledgers. Its files stay."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from panelkit.findings import events
from panelkit.findings.ledger import apply, numbered
from panelkit.findings.refusals import prose_finding
from panelkit.findings.seat_answers import SeatAnswer, seat_answer
from panelkit.git.coverage import span
from panelkit.git.history import commit_with_tree, entries_between
from panelkit.git.repo import Repo
from panelkit.model.ledger import Ledger
from panelkit.model.record import Record
from panelkit.model.review import Finding
from panelkit.store.answers import Answers
from panelkit.store.files import Store, digest
from panelkit.store.ledgers import update_ledger
from panelkit.store.runs import all_runs, load_run
from panelkit.store.unapproved_trees import RefusedTree, save_refusal

DONE = "rounds-migrated"


class Round(Record, kw_only=True):
    """What was open on a branch after a block. Its key is that of the branch's ledger."""

    key: str
    change: str = ""
    base: str = ""
    heads: list[str] = []  # the refused trees
    paths: list[str] = []
    number: int = 0
    refusals: int = 0
    next_finding: int = 1
    findings: list[Finding] = []
    prose: dict[str, str] = {}  # by seat, for refusals without a blocking finding


class _Refusal(Struct, frozen=True):
    change: str
    base: str
    head: str
    tip: str | None
    run: str


def migrate(store: Store, repo: Repo) -> None:
    if not store.path("rounds").exists() or store.path(DONE).exists():
        return
    refusals = list(_refused_runs(store))
    for record in store.load_all("rounds", Round):
        if record.heads:
            run = next((refusal.run for refusal in refusals if refusal.change == record.change), "")
            answers = _standing_refusals(store, record, run)
            update_ledger(store, record.key, partial(_with_round, record=record, run=run, answers=answers))
            refusals.append(_Refusal(record.change, record.base, record.heads[-1], None, run))
    for refusal in reversed(refusals):  # a run knows more than a round, so it is saved last
        _index(store, repo, refusal)
    store.write(DONE, b"")


def _refused_runs(store: Store) -> Iterator[_Refusal]:
    for decision in all_runs(store):
        change = decision.change
        if decision.reason == "disagree" and change.kind != "document":
            yield _Refusal(change.id, change.base, change.head, change.commit, decision.run)


def _index(store: Store, repo: Repo, refusal: _Refusal) -> None:
    if not (repo.objects.info(refusal.base) and repo.objects.info(refusal.head)):
        return
    tips = [refusal.tip] if refusal.tip and repo.resolve(refusal.tip) else ["--branches", "--remotes"]
    start = commit_with_tree(repo, refusal.base, tips)
    builds_on = [start] if start else list(repo.branches("origin").values())
    entries = entries_between(repo, refusal.base, refusal.head)
    save_refusal(store, refusal.head, span(entries), RefusedTree(change=refusal.change, builds_on=builds_on))


def _standing_refusals(store: Store, record: Round, run: str) -> list[SeatAnswer]:
    """The stored answers behind a round. The next review of that change takes its findings from these."""
    decision = load_run(store, run) if run else None
    objectors = set(record.prose)
    for finding in record.findings:
        if finding.severity == "blocking":
            objectors.update(finding.seats)
    refusals = [stored for stored in Answers(store, record.change).all() if stored.refuses]
    answers = [seat_answer(stored, decision.criteria if decision else ()) for stored in refusals]
    return [answer for answer in answers if answer.leg.seat in objectors]


def _with_round(ledger: Ledger, record: Round, run: str, answers: list[SeatAnswer]) -> Ledger:
    if ledger.findings:
        return ledger
    answered = {answer.leg.seat for answer in answers}
    in_prose = [
        replace(prose_finding(prose), seats=[seat]) for seat, prose in record.prose.items() if seat not in answered
    ]
    keyed = [replace(found, key=digest(record.key, n)) for n, found in enumerate([*record.findings, *in_prose])]
    happened: list[events.Event] = [events.Reviewed(record.change, head) for head in record.heads]
    for seat in sorted({seat for finding in keyed for seat in finding.seats}):
        own = [finding for finding in keyed if seat in finding.seats]
        happened.append(events.Answered(seat, "", run, record.change, record.base, record.heads[-1], own))
    for answer in answers:
        seat, own = answer.leg.seat, answer.findings
        happened.append(events.Answered(seat, "", run, record.change, record.base, record.heads[-1], own))
    ledger = apply(ledger, happened)

    ids = {finding.key: finding.id for finding in keyed}
    findings = [
        replace(each, finding=replace(each.finding, id=ids.get(each.key, "")), step=1) for each in ledger.findings
    ]
    rounds = {"round": record.number, "refusals": record.refusals, "next_number": record.next_finding}
    return numbered(
        replace(ledger, findings=findings, refused_change=record.change, refused_paths=record.paths, **rounds)
    )
