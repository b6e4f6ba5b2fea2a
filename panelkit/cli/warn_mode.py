"""In warn mode only a secret stops a push. So after an error in a hook, the secret scan alone decides.

A scan that cannot run is no clean scan: a secret that has been pushed cannot be taken back.
"""

from collections.abc import Callable, Iterable

from panelkit.cli.errors import exit_code_of, tell
from panelkit.config.load import Config, config_in_warn_mode
from panelkit.findings.migration import open_record
from panelkit.git.branches import Tip
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Secret
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Notes
from panelkit.report.phrases import secret_place
from panelkit.secrets.detect import scan_change
from panelkit.secrets.scanner import Scanner

ERROR_CODES = (UsageError.exit_code, PanelError.exit_code)
BLOCKED = 1
SECRETS_NAMED = 20


def run_gate(
    repo: Repo,
    review: Callable[[], int],
    changes: Callable[[Config], Iterable[Change]],
    *,
    remote: str | None = None,
    at: Tip | None = None,
) -> int:
    """The exit code of `review`, unless that is an error's and the mode is "warn". `changes` are what it was about."""
    code = exit_code_of(review)
    config = config_in_warn_mode(repo, remote=remote, at=at) if code in ERROR_CODES else None
    if config is None:
        return code
    secrets: list[Secret] = []
    all_scanned = True
    try:
        for change in changes(config):
            secrets += scan_change(config, Scanner(repo, store=None), change, Notes()).secrets
    except Exception as error:
        tell(f"the secret scan could not run either: {error}")
        all_scanned = False
    secrets = [secret for secret in secrets if not open_record(repo).overrides(secret.key)]
    if not secrets and not all_scanned:
        hint = "Fix the error above, then try again. `git panel doctor` checks the set-up."
        tell('Stopped, though mode is "warn", as this could not be scanned for secrets.', hint)
        return code
    if not secrets:
        tell('This goes ahead without a full review, as mode is "warn".')
        return 0
    for secret in secrets[:SECRETS_NAMED]:
        tell(f"a new secret in {secret_place(secret)} ({secret.rule})")
    hint = "Take it out of its commits. If it is no secret, fix the error above; the next try then offers an override."
    tell('Stopped for a secret, though mode is "warn".', hint)
    return BLOCKED
