"""What the scripts of findings did, kept by script and tree."""

from panelkit.model.record import Record
from panelkit.store.files import Store


class ScriptRun(Record, kw_only=True):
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
