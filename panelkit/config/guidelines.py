"""Which of the project's rules files reviewers get for a change. They always come from the policy commit."""

from collections.abc import Sequence
from contextlib import suppress

from panelkit import __version__
from panelkit.config.policy import Policy
from panelkit.config.schema import Settings
from panelkit.model.change import Change
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.globs import compile_globs
from panelkit.model.guidelines import Guideline, RulesFile
from panelkit.model.record import Record
from panelkit.store.files import Store, digest

PROMPT_BYTES = 16_000  # past this, rules files other than REVIEW.md are offered as files to open
INDEX = "rules-files.json"  # in the store; it spares each push a search of the whole tree


class RulesIndex(Record, kw_only=True):
    key: str
    files: list[RulesFile]


class Guidelines:
    """`paths` are those of a change's files; None stands for any change."""

    def __init__(self, policy: Policy, store: Store, settings: Settings) -> None:
        self._repo = policy.repo
        self._patterns = settings.guidelines
        self._files = sorted(_rules_files(policy, store, settings), key=_order)

    def covering(self, paths: Sequence[str] | None = None) -> list[Guideline]:
        """In the order in which reviewers get them, with copies and links counted once."""
        copies: dict[str, list[RulesFile]] = {}
        for file in self._covering(paths):
            if not file.skipped:
                copies.setdefault(file.text_id, []).append(file)
        guidelines, used = [], 0
        for first, *others in copies.values():
            fits = first.is_review_file or used + first.size <= PROMPT_BYTES
            if fits:
                used += first.size
            guideline = Guideline(
                path=first.path,
                applies_to=_joint_scope([first, *others]),
                copies=sorted({other.path for other in others} - {first.path}),
                size=first.size,
                sent="in_prompt" if fits else "as_file",
                blob=first.blob,
                text_id=first.text_id,
            )
            guidelines.append(guideline)
        return guidelines

    def key(self, paths: Sequence[str] | None = None) -> str:
        """Changes whenever reviewers would be given other rules."""
        return digest([(guideline.text_id, guideline.applies_to) for guideline in self.covering(paths)])

    def texts(self, paths: Sequence[str]) -> list[tuple[Guideline, str]]:
        """Each with its text, less any front matter. Secrets are not masked yet."""
        from panelkit.config.guideline_search import rules_text
        from panelkit.config.rules_text import split_front_matter

        texts = []
        for guideline in self.covering(paths):
            _, text = split_front_matter(rules_text(self._repo, guideline.blob, guideline.path))
            texts.append((guideline, text))
        return texts

    def skipped(self, paths: Sequence[str] | None = None) -> list[str]:
        """A line for each file that would be sent if it could be."""
        reasons = dict.fromkeys(file.skipped for file in self._covering(paths))
        return [f"Reviewers do not get these rules: {reason}." for reason in reasons if reason]

    def unreadable_in(self, change: Change) -> list[str]:
        """A line for each rules file that this change brings, and that will be skipped once it is in force."""
        pattern, lines = compile_globs(self._patterns), []
        for entry in change.entries:
            if entry.new.is_blob and pattern.fullmatch(entry.path):
                from panelkit.config.guideline_search import may_hold_rules, rules_text

                try:
                    if may_hold_rules(entry.path):
                        rules_text(self._repo, entry.new.oid, entry.path)
                except UsageError as error:
                    lines.append(f"Reviewers will not get these rules: {error.message}.")
        return lines

    def _covering(self, paths: Sequence[str] | None) -> list[RulesFile]:
        return [file for file in self._files if paths is None or file.covers(paths)]


def _rules_files(policy: Policy, store: Store, settings: Settings) -> list[RulesFile]:
    if policy.tip is None or not settings.guidelines:
        return []
    key = digest(__version__, policy.tip.oid, settings.guidelines, settings.private, RulesFile.__struct_fields__)
    if (index := store.load(INDEX, RulesIndex)) and index.key == key:
        return index.files
    from panelkit.config.guideline_search import Search

    files = list(Search(policy.repo, policy.tip.oid, settings).rules_files())
    if not any(file.may_come_later for file in files):
        with suppress(PanelError):  # it only saves time
            store.save(INDEX, RulesIndex(key=key, files=files))
    return files


def _order(file: RulesFile) -> tuple[bool, int, bool, str]:
    """REVIEW.md first, then from the root downwards, and a link or an import after the plain files."""
    return not file.is_review_file, file.origin.count("/"), file.is_link, file.origin


def _joint_scope(copies: Sequence[RulesFile]) -> list[str]:
    scope: list[str] = []
    for file in copies:
        if not file.scope:
            return []
        scope += file.scope
    return list(dict.fromkeys(scope))
