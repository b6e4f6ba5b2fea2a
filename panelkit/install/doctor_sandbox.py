"""Whether the scripts of findings can be run here."""

from msgspec import Struct

from panelkit.config.load import Config
from panelkit.install.doctor_seats import Problem
from panelkit.model.errors import ConfigError
from panelkit.repro.links import borrowed_folders, tool_folders
from panelkit.repro.probe import find_sandbox
from panelkit.repro.sandbox import NoSandbox


class ReproStatus(Struct, kw_only=True):
    """`sandbox` names the one that was tried and held. To have none is a problem only where scripts are `enabled`."""

    enabled: bool
    sandbox: str | None = None
    problems: list[Problem] = []
    notes: list[str] = []


def repro_status(config: Config) -> ReproStatus:
    table = config.settings.repro
    status = ReproStatus(enabled=table.enabled)
    if not table.enabled:
        status.notes.append("They are off in reviews; `enabled = true` under [repro] turns them on.")
    try:
        status.sandbox = find_sandbox().name
    except NoSandbox as error:
        if table.enabled:
            status.problems.append(Problem(f"no script can be run: {error.problem}", error.remedy))
        else:
            status.notes.append(f"They would need a sandbox, but {error.problem}. {error.remedy}".strip())
    try:
        borrowed = [config.repo.cwd / name for name in borrowed_folders(config.repo, table)]
        tool_folders(config.repo, table)
    except ConfigError as error:
        status.problems.append(Problem(error.message, error.hint))
        return status
    for name in table.link:
        if config.repo.cwd / name not in borrowed:
            status.notes.append(f"{name} is not linked: the work tree lacks it, or git tracks it.")
    return status
