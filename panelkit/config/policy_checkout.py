"""Where there is no work tree, a seat's relative `command` comes from the policy commit, never from the change."""

import os
import time
from pathlib import Path

from panelkit.config.policy import Policy
from panelkit.git.snapshot import check_out, remove
from panelkit.store.files import Store

KEPT_SECONDS = 24 * 3600  # far longer than any review that may still run from an older checkout


def policy_checkout(policy: Policy, store: Store) -> Path:
    """It goes by one name whatever the commit, so that a seat stays the same seat when the default branch moves."""
    current = store.path("policy/current", create=True)
    name = policy.repo.tree(policy.tip and policy.tip.oid)
    with store.lock("policy/lock", lambda: time.sleep(0.05)):
        if not current.exists() or os.readlink(current) != name:
            _switch(policy, current, name)
    return current


def _switch(policy: Policy, current: Path, tree: str) -> None:
    folder, draft = current.with_name(tree), current.with_name("draft")
    if current.exists():
        os.utime(current)
    for old in current.parent.iterdir():
        if old.is_dir() and not old.is_symlink() and time.time() - old.stat().st_mtime > KEPT_SECONDS:
            remove(old)
    remove(draft)
    if not folder.exists():
        check_out(policy.repo, tree, policy.tip and policy.tip.oid, draft)
        draft.rename(folder)
    draft.symlink_to(tree)
    draft.replace(current)
