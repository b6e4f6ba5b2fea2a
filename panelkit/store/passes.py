"""Changes and checks that passed."""

from collections.abc import Sequence

from panelkit.model.decision import CheckResult
from panelkit.model.record import Record
from panelkit.spawn.debug import debug_cache
from panelkit.store.files import Store, digest


class Pass(Record, kw_only=True):
    change: str
    rules: str  # a digest of the board and of all but the criteria that it judged by
    run: str
    criteria: list[str]  # digests


class PassedCheck(Record, kw_only=True):
    result: CheckResult


def note_span(store: Store, span: int) -> None:
    """Index a change by its span, so that it is found again as a stretch of a longer history."""
    if not store.path(f"spans/{span}").exists():
        store.write(f"spans/{span}", b"")


def spans(store: Store) -> set[int]:
    return {int(name) for name in store.names("spans") if name.isdecimal()}


def save_pass(store: Store, passed: Pass) -> None:
    """Criteria add up: a second look under fewer of them forgets none."""
    if earlier := load_pass(store, passed.change, passed.rules):
        passed.criteria = sorted({*earlier.criteria, *passed.criteria})
    store.save(f"changes/{passed.change}/pass-{passed.rules}.json", passed)


def load_pass(store: Store, change: str, rules: str) -> Pass | None:
    passed = store.load(f"changes/{change}/pass-{rules}.json", Pass)
    debug_cache(f"a pass of change {change[:10]}", passed)
    return passed if passed and (passed.change, passed.rules) == (change, rules) else None


def check_key(head: str, run: Sequence[str], link: Sequence[str]) -> str:
    return digest(head, run, link)


def save_check(store: Store, key: str, result: CheckResult) -> None:
    store.save(f"checks/{key}.json", PassedCheck(result=result))


def load_check(store: Store, key: str) -> CheckResult | None:
    passed = store.load(f"checks/{key}.json", PassedCheck)
    debug_cache(f"a pass of check {key[:10]}", passed)
    return passed.result if passed else None
