"""Which of the project's rules files reviewers get for a change. They always come from the policy commit."""

from collections.abc import Sequence

from panelkit import __version__
from panelkit.config.policy import Policy
from panelkit.config.schema import Settings
from panelkit.model.change import Change
from panelkit.model.errors import UsageError
from panelkit.model.globs import compile_globs
from panelkit.model.guidelines import Guideline, RulesFile
from panelkit.store.files import Store, digest
from panelkit.store.rules_files import load_rules_files, save_rules_files

PROMPT_BYTES = 16_000  # past this, rules files other than REVIEW.md are offered as files to open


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
            used += first.size if fits else 0
            guideline = Guideline(
                path=first.path,
                applies_to=_joint_scope([first, *others]),
                copies=[other.path for other in others],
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
        from panelkit.config.front_matter import split_front_matter
        from panelkit.config.guideline_search import rules_text

        texts = []
        for guideline in self.covering(paths):
            _, text = split_front_matter(rules_text(self._repo, guideline.blob, guideline.path))
            texts.append((guideline, text))
        return texts

    def skipped(self, paths: Sequence[str] | None = None) -> list[str]:
        """A line for each file that would be sent if it could be."""
        return [f"Reviewers do not get these rules: {file.skipped}." for file in self._covering(paths) if file.skipped]

    def unreadable_in(self, change: Change) -> list[str]:
        """A line for each rules file that this change brings, and that will be skipped once it is in force."""
        pattern, lines = compile_globs(self._patterns), []
        for entry in change.entries:
            if entry.new.is_blob and pattern.fullmatch(entry.path):
                from panelkit.config.guideline_search import rules_text

                try:
                    rules_text(self._repo, entry.new.oid, entry.path)
                except UsageError as error:
                    lines.append(f"Reviewers will not get these rules: {error.message}.")
        return lines

    def _covering(self, paths: Sequence[str] | None) -> list[RulesFile]:
        return [file for file in self._files if paths is None or file.covers(paths)]


def _rules_files(policy: Policy, store: Store, settings: Settings) -> list[RulesFile]:
    if policy.tip is None or not settings.guidelines:
        return []
    key = digest(__version__, policy.tip.oid, settings.guidelines, settings.private)
    files = load_rules_files(store, key)
    if files is None:
        from panelkit.config.guideline_search import find_rules_files

        files = find_rules_files(policy.repo, policy.tip.oid, settings)
        if not any(file.skipped and file.blob for file in files):  # git may be able to fetch such a blob next time
            save_rules_files(store, key, files)
    return files


def _order(file: RulesFile) -> tuple[bool, int, bool, str]:
    """REVIEW.md first, then from the root downwards, and a link after its target."""
    return not file.is_review_file, file.path.count("/"), file.is_link, file.path


def _joint_scope(copies: Sequence[RulesFile]) -> list[str]:
    scope: list[str] = []
    for file in copies:
        if not file.scope:
            return []
        scope += [place for place in file.scope if place not in scope]
    return scope
