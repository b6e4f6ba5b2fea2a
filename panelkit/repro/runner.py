"""Running scripts side by side, each on a new checkout and never twice on the same tree, and what the runs show."""

import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.config.load import Config
from panelkit.git.snapshot import export_tree
from panelkit.model.change import Entry
from panelkit.model.review import Repro, ReproStatus
from panelkit.repro.access import access_for, borrowed_folders, tool_folders
from panelkit.repro.sandbox import Execution, Sandbox, execute, find_sandbox, scratch_folders
from panelkit.secrets.scanner import Scanner
from panelkit.secrets.trees import masked_files
from panelkit.spawn.process import TAIL_BYTES, Cancel, Stop
from panelkit.spawn.results import without_colours
from panelkit.store.caches import ScriptRun, load_script_run, save_script_run
from panelkit.store.files import digest

DEFECT_LINE = re.compile(r"^DEFECT:.*", re.MULTILINE)
DEFECT_KEPT = 500
OUTPUT_KEPT = 4_000
MOST_AT_ONCE = 4


class ScriptJob(NamedTuple):
    script: str
    tree: str


class Runner:
    """`changed` are the files of the change. Secrets are masked in the checkouts, as they are for reviewers."""

    def __init__(
        self, config: Config, scanner: Scanner, changed: Sequence[Entry] = (), cancel: Cancel | None = None
    ) -> None:
        self._config = config
        self._table = config.settings.repro
        self._scanner = scanner
        self._cancel = cancel
        self._sandbox: Sandbox | None = None
        self._borrowed = borrowed_folders(config.repo, self._table)
        self._tools = tool_folders(config.repo, self._table)
        scanner.learn_from(changed)

    def require_sandbox(self) -> Sandbox:
        """Raises NoSandbox where none works."""
        self._sandbox = self._sandbox or find_sandbox()
        return self._sandbox

    def run(self, jobs: Iterable[ScriptJob], *, retry_crashes: bool = False) -> dict[ScriptJob, ScriptRun]:
        """Raises NoSandbox where something has to be run and cannot be."""
        results, missing = {}, []
        for job in dict.fromkeys(jobs):
            kept = load_script_run(self._config.store, self._key(job))
            if kept and (kept.passed or kept.shows_defect or not retry_crashes):
                results[job] = kept
            else:
                missing.append(job)
        if not missing:
            return results

        sandbox, stop = self.require_sandbox(), Stop(self._cancel)
        pool = ThreadPoolExecutor(min(MOST_AT_ONCE, max(2, os.cpu_count() or 1)))
        try:
            executions = pool.map(partial(self._execute, sandbox, stop=stop), missing)
            for job, done in zip(missing, executions, strict=True):
                results[job] = self._masked(done)
                save_script_run(self._config.store, self._key(job), results[job])
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
        return results

    def _key(self, job: ScriptJob) -> str:
        """Beside the script and the tree, it holds the settings that can change what the script does."""
        caps = replace(self._table, enabled=True, hint="")
        paths = [bytes(path) for path in (*self._borrowed.values(), *self._tools)]
        script = job.script.encode(errors="replace")
        return digest(script, job.tree, caps, paths, self._config.settings.private)

    def _execute(self, sandbox: Sandbox, job: ScriptJob, stop: Stop) -> Execution:
        repo = self._config.repo
        with scratch_folders() as (checkout, temp):
            export_tree(repo, job.tree, checkout, self._config.settings.private, partial(masked_files, self._scanner))
            access = access_for(repo, self._borrowed, self._tools, checkout, temp)
            return execute(sandbox, access, job.script, self._table, stop)

    def _masked(self, done: Execution) -> ScriptRun:
        """Text is masked before it is cut short, so that no half of a secret is left."""
        text = without_colours(done.output)
        output = self._scanner.mask_text(text[-TAIL_BYTES:])[-OUTPUT_KEPT:]
        defect = ""
        if found := DEFECT_LINE.search(text):
            defect = self._scanner.mask_text(found[0][:TAIL_BYTES])[:DEFECT_KEPT].rstrip()
        return ScriptRun(exit_code=done.exit_code, ending=done.ending, defect=defect, output=output)


def status_of(head: ScriptRun, base: ScriptRun) -> ReproStatus:
    """On the base a script may crash, as the code that it calls may be new."""
    if head.passed:
        return "not_reproduced"
    if not head.shows_defect:
        return "inconclusive"
    if base.defect:
        return "preexisting"
    return "reproduced"


def repro_of(head: ScriptRun, base: ScriptRun) -> Repro:
    return Repro(
        status=status_of(head, base),
        defect=head.defect if head.shows_defect else "",
        head_output=head.output,
        base_output=base.output,
        head_ending=head.ending,
        base_ending=base.ending,
    )
