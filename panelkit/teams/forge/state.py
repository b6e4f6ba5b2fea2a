"""What one job leaves for the next: the ledger, the seats' answers, and how far the comments were read."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from panelkit.model.ledger import Ledger
from panelkit.model.record import Record
from panelkit.store.approvals import Approval, recent_approvals, save_approval
from panelkit.store.files import Store
from panelkit.teams.forge.comment import MAX_STATE_BYTES, packed

KEPT = 20  # earlier versions of the pull request
SHORT_SCENARIO = 200  # characters
RECORD_NAME = re.compile(r"changes/[0-9a-f]{64}/(?:answer|pass|unsettled)-[\w-]+\.json")


class JobState(Record, kw_only=True):
    """Comment ids only grow, so they tell what came before what without any clock."""

    ledger: Ledger | None = None
    last_comment: int = 0  # the id of the newest comment whose commands were carried out
    open_after: dict[str, int] = {}  # for each open finding's id, the newest comment when it was first shown
    heads: list[str] = []  # the commits that were reviewed, newest first
    changes: list[str] = []  # the ids of their changes, newest first
    records: dict[str, Raw] = {}  # of those changes, by their names in the store
    approvals: list[Approval] = []  # of those changes, newest first


def read_state(data: bytes) -> JobState | None:
    try:
        return msgspec.json.decode(data, type=JobState)
    except (msgspec.DecodeError, UnicodeError):
        return None


def restore_records(store: Store, state: JobState) -> None:
    for name, record in state.records.items():
        if RECORD_NAME.fullmatch(name):
            store.write(name, bytes(record))
    for approval in reversed(state.approvals):
        save_approval(store, approval)


def after_review(old: JobState, ledger: Ledger, head: str, change: str, newest_comment: int) -> JobState:
    open_ids = [tracked.finding.id for tracked in ledger.open]
    return replace(
        old,
        ledger=ledger,
        open_after={name: old.open_after.get(name, newest_comment) for name in open_ids},
        heads=list(dict.fromkeys([head, *old.heads]))[:KEPT],
        changes=list(dict.fromkeys([change, *old.changes]))[:KEPT],
    )


def written_state(store: Store, state: JobState) -> tuple[bytes, JobState]:
    """As much of the state, with the store's records, as fits in a comment: as JSON, and as a record."""
    for smaller in _ever_smaller(store, state):
        data = msgspec.json.encode(smaller)
        if len(packed(data)) <= MAX_STATE_BYTES:
            break
    return data, smaller


def _ever_smaller(store: Store, state: JobState) -> Iterator[JobState]:
    """To lose an answer costs a call. To lose the ledger costs people's decisions, so that goes last."""
    for kept in range(len(state.changes), -1, -1):
        changes = state.changes[:kept]
        approvals = [approval for approval in recent_approvals(store) if approval.change in changes]
        yield replace(state, changes=changes, records=_records(store, changes), approvals=approvals)
    state = replace(state, changes=[], records={}, approvals=[])
    if state.ledger:
        yield replace(state, ledger=_shortened(state.ledger))
    yield JobState(last_comment=state.last_comment)


def _records(store: Store, changes: list[str]) -> dict[str, Raw]:
    records = {}
    for change in changes:
        for file in store.names(f"changes/{change}"):
            name = f"changes/{change}/{file}"
            if RECORD_NAME.fullmatch(name) and store.load(name, Record) and (data := store.read(name)):
                records[name] = Raw(data)
    return records


def _shortened(ledger: Ledger) -> Ledger:
    """Without the findings that are resolved, and with only the start of what the others say."""
    findings = []
    for tracked in ledger.findings:
        if tracked.holders:
            short = replace(tracked.finding, scenario=tracked.finding.scenario[:SHORT_SCENARIO], excerpt=[], script="")
            findings.append(replace(tracked, finding=short))
    return replace(ledger, findings=findings, seen={})
