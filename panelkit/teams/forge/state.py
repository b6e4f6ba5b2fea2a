"""What one job leaves for the next: the pull request's rows of the record, and how far the comments were read."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from panelkit.findings.old_files import read_comment
from panelkit.findings.old_formats import convert
from panelkit.findings.standing import Case, as_last_seen
from panelkit.findings.work import load_cases
from panelkit.gate.context import ReviewContext
from panelkit.model.record import Record as Stored
from panelkit.model.rows import Answer, AnyRow, Overridden, Raised, Reviewed, Settled
from panelkit.store.record import Record
from panelkit.teams.forge.comment import MAX_STATE_BYTES, packed

KEPT = 20  # earlier versions of the pull request
SHORT_SCENARIO = 200  # characters


class JobState(Stored, kw_only=True):
    """Comment ids only grow, so they tell what came before what without any clock."""

    rows: list[AnyRow] = []
    ids: dict[str, int] = {}  # the number of each finding, by its key
    last_comment: int = 0  # the id of the newest comment whose commands were carried out
    open_after: dict[str, int] = {}  # for each open finding's id, the newest comment when it was first shown
    heads: list[str] = []  # the commits that were reviewed, newest first
    changes: list[str] = []  # the ids of their changes, newest first


def read_state(data: bytes) -> JobState | None:
    try:
        read_comment(data)
        return msgspec.json.decode(data, type=JobState)
    except (msgspec.DecodeError, UnicodeError):
        return None


def from_before_the_record(state: JobState, data: bytes, context: ReviewContext, thread: str) -> JobState:
    """Earlier releases left a ledger and files in place of rows."""
    rows, ids, _ = convert(context.record, context.repo, read_comment(data), thread)
    return replace(state, rows=rows, ids=ids)


def newest_first(latest: str, earlier: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([latest, *earlier]))[:KEPT]


def with_rows(state: JobState, record: Record, thread: str) -> JobState:
    """The state, with as much of what the record says about this pull request as fits in a comment."""
    for smaller in _ever_smaller(state, record, load_cases(record, [f"thread:{thread}"])):
        if len(packed(msgspec.json.encode(smaller))) <= MAX_STATE_BYTES:
            break
    return smaller


def _ever_smaller(state: JobState, record: Record, cases: Sequence[Case]) -> Iterator[JobState]:
    """To lose an answer costs a call. To lose a finding costs people's decisions, so those go last."""
    state = replace(state, ids=record.ids(case.key for case in cases))
    cases = [case for case in cases if not _is_only_from_receipts(case)]
    statements = _statements(record, cases)
    overrides = [row for row in record.find(Overridden, state.changes) if not row.override.signer]
    for kept in range(len(state.changes), -1, -1):
        changes = state.changes[:kept]
        answers: list[AnyRow] = [*record.find(Answer, changes), *record.find(Reviewed, changes)]
        yield replace(state, changes=changes, rows=[*statements, *overrides, *answers])

    unresolved = [case for case in cases if as_last_seen(case).raised]
    yield replace(state, changes=[], rows=[_shortened(row) for row in _statements(record, unresolved)])
    yield JobState(last_comment=state.last_comment)


def _is_only_from_receipts(case: Case) -> bool:
    is_signed = bool(case.settled) and all(settled.signer for settled in case.settled)
    return is_signed and not any(raised.seat_key for raised in case.raised)


def _statements(record: Record, cases: Sequence[Case]) -> list[AnyRow]:
    """Less what receipts say. Each job reads that anew, as a key may have been removed since."""
    rows = record.statements(case.key for case in cases)
    return [row for row in rows if not (isinstance(row, Settled) and row.signer)]


def _shortened(row: AnyRow) -> AnyRow:
    if not isinstance(row, Raised):
        return row
    return replace(row, words=replace(row.words, scenario=row.words.scenario[:SHORT_SCENARIO], excerpt=[]))
