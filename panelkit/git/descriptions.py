"""Writing a branch's settings. Git renames them with the branch, and deletes them with it."""

from panelkit.git.repo import Repo


def read_afresh(repo: Repo, branch: str, key: str) -> str:
    """The value now, which may no longer be the one in `repo.settings`."""
    return repo.maybe("config", "--get", f"branch.{branch}.{key}") or ""


def write(repo: Repo, branch: str, key: str, value: str) -> None:
    repo.run("config", "--local", "--replace-all", f"branch.{branch}.{key}", value)
