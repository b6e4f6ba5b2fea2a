"""What is kept only to save time or money. To lose one of these files costs that, and nothing else."""

from collections.abc import Sequence

from msgspec import Struct

from panelkit.model.decision import CheckResult
from panelkit.model.versioned import Versioned
from panelkit.spawn.debug import debug_cache
from panelkit.store.files import Store, digest

# Checks that passed, by tree and command


class PassedCheck(Versioned, kw_only=True):
    result: CheckResult


def check_key(head: str, run: Sequence[str], link: Sequence[str]) -> str:
    return digest(head, run, link)


def save_check(store: Store, key: str, result: CheckResult) -> None:
    store.save(f"checks/{key}.json", PassedCheck(result=result))


def load_check(store: Store, key: str) -> CheckResult | None:
    passed = store.load(f"checks/{key}.json", PassedCheck)
    debug_cache(f"a pass of check {key[:10]}", passed)
    return passed.result if passed else None


# A change's notes as they were parsed, so that a push which asks nobody need not load the parsers


class ParsedText(Struct, frozen=True):
    criteria: list[str]
    context: str = ""
    invalid_line: int | None = None  # where a `.feature` file stops being Gherkin


Parsed = dict[str, ParsedText]  # by a digest of the package's version, the text and its format


class ParsedNotes(Versioned, kw_only=True):
    parsed: Parsed = {}


def load_parsed(store: Store, change: str) -> Parsed:
    found = store.load(f"notes/{change}.json", ParsedNotes)
    return found.parsed if found else {}


def save_parsed(store: Store, change: str, parsed: Parsed) -> None:
    if parsed and parsed != load_parsed(store, change):
        store.save(f"notes/{change}.json", ParsedNotes(parsed=parsed))


# The last candidate of `fix` that nobody refused, so that a second call neither pays again nor gives another patch


class KeptFix(Versioned, kw_only=True):
    terms: str  # a digest of the tree that it was made for, and of what it was not allowed to touch
    tree: str
    seat: str


def save_fix(store: Store, change: str, kept: KeptFix) -> None:
    store.save(f"fixes/{change}.json", kept)


def load_fix(store: Store, change: str, terms: str) -> KeptFix | None:
    kept = store.load(f"fixes/{change}.json", KeptFix)
    return kept if kept and kept.terms == terms else None


def drop_fix(store: Store, change: str) -> None:
    store.delete(f"fixes/{change}.json")


# What the scripts of findings did, by script and tree


class ScriptRun(Versioned, kw_only=True):
    exit_code: int | None  # None where it was ended at a cap
    ending: str  # such as "exit 1" or "ran out of time after 5 s"
    defect: str  # the first line that starts with DEFECT:, if any
    output: str  # masked, and cut to its end

    @property
    def shows_defect(self) -> bool:
        return self.exit_code == 1 and bool(self.defect)

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.defect


def save_script_run(store: Store, key: str, run: ScriptRun) -> None:
    store.save(f"scripts/{key}.json", run)


def load_script_run(store: Store, key: str) -> ScriptRun | None:
    return store.load(f"scripts/{key}.json", ScriptRun)
