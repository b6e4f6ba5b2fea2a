"""Opening the record, and taking into it what releases before it have left in the store.

The old files are first gathered in one folder. Their rows are added in one transaction, and then that folder is
renamed. So after a kill or a full disk, the next command starts again from the same files.
"""

import os
from contextlib import suppress

import msgspec

from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.errors import PanelError
from panelkit.store.files import Store, digest
from panelkit.store.record import NOTHING_IS_LOST, Record, new_folder, tell

OLD = ("changes", "ledgers", "overrides", "refused", "rounds", "rounds-migrated", "spans", "unread", "approvals.json")
GATHERED = "migrating"


def open_record(repo: Repo, store: Store | None = None) -> Record:
    record = Record.of(store or Store.of(repo))
    if _has_old_files(record.store):
        try:
            with record.locked():
                if _has_old_files(record.store):  # another process may have been first
                    _migrate(record, repo)
        except OSError as error:
            raise PanelError(f"cannot bring {record.store.root} up to date: {error}", NOTHING_IS_LOST) from error
    return record


def _has_old_files(store: Store) -> bool:
    return not {*OLD, GATHERED}.isdisjoint(store.names("."))


def _migrate(record: Record, repo: Repo) -> None:
    from panelkit.findings.old_files import read_files
    from panelkit.findings.old_formats import convert

    store = record.store
    for name in set(OLD).intersection(store.names(".")):
        if not os.path.lexists(store.path(f"{GATHERED}/{name}")):  # else an older release has run since: it is next
            os.rename(store.path(name), store.path(f"{GATHERED}/{name}", create=True))
    files = _files_of(store)
    old = read_files(files)
    rows, ids, runs = convert(record, repo, old)
    record.add(rows, ids)

    for run in runs:
        name = f"runs/{run.run}/decision.json"
        store.write(f"{GATHERED}/{name}", files[name])
        store.write(name, msgspec.json.format(msgspec.json.encode(run)) + b"\n")
    for name, data in files.items():
        if name.endswith("/fix.json"):
            store.write(f"fixes/{name.split('/')[1]}.json", data)
    _give_recent_a_branch(store, repo)

    aside = new_folder("migrated")
    for name in old.damaged:
        place = store.root / (name if name.startswith("runs/") else f"{aside}/{name}")
        tell(f"{place}, of an older release, is damaged. The findings or decisions that only it held are missing.")
    os.rename(store.path(GATHERED), store.path(aside, create=True))
    if _has_old_files(store):
        _migrate(record, repo)


def _files_of(store: Store) -> dict[str, bytes]:
    """The gathered files and the runs, by the names that they had. A file that cannot be read is an error."""
    files = {}
    for run in store.names("runs"):
        with suppress(FileNotFoundError, NotADirectoryError):  # it has not ended
            files[f"runs/{run}/decision.json"] = store.path(f"runs/{run}/decision.json").read_bytes()
    gathered = store.path(GATHERED)

    def fail(error: OSError) -> None:
        raise error

    for folder, _, names in os.walk(gathered, onerror=fail):
        for name in names:
            relative = os.path.relpath(f"{folder}/{name}", gathered)
            with open(store.open(f"{GATHERED}/{relative}", os.O_RDONLY), "rb") as file:
                files[relative] = file.read()
    return files


def _give_recent_a_branch(store: Store, repo: Repo) -> None:
    """The last command was once noted for a whole worktree. Now it is for the branch that is checked out there."""
    for git_dir in (repo.common_dir, *repo.common_dir.glob("worktrees/*")):
        worktree = digest(os.fsencode(os.path.relpath(git_dir, repo.common_dir)))
        if store.path(f"recent/{worktree}.json").exists():
            branch = repo.text("--git-dir", str(git_dir), "symbolic-ref", "-q", "--short", "HEAD", ok=(0, 1, 128))
            name = f"recent/{digest(worktree, printable(branch) or None)}.json"
            if not store.path(name).exists():
                os.rename(store.path(f"recent/{worktree}.json"), store.path(name))
