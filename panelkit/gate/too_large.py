"""Saying why a change is too large to review."""

from collections import Counter
from collections.abc import Sequence

from panelkit.gate.redacted import MAX_FILE_BYTES
from panelkit.gate.review import Review
from panelkit.model.change import FileDiff
from panelkit.model.decision import Obstacle
from panelkit.model.words import count, size

MOST_NAMED = 5


def too_large(review: Review, diffs: Sequence[FileDiff] | None) -> Obstacle:
    """`diffs` is None where the change is too large even to make them. A file's own size then counts."""
    settings, redacted = review.context.settings, review.redacted
    if diffs is None:
        sizes = Counter({entry.path: redacted.size(entry) for entry in redacted.shown})
    else:
        sizes = Counter({diff.path: len(diff.hunks.encode()) for diff in diffs})
    if max(sizes.values()) > MAX_FILE_BYTES:
        limit, least = f"{size(MAX_FILE_BYTES)} for one file", MAX_FILE_BYTES
    else:
        limit = f"{count(settings.max_parts, 'part')} of {size(settings.part_bytes)}"
        least = settings.max_parts * settings.part_bytes // 10
    large = [(path, length) for path, length in sizes.most_common(MOST_NAMED) if length > least]
    if large:
        cause = f"the largest {'file is' if len(large) == 1 else 'files are'} {_with_sizes(large)}"
    else:
        cause = f"it has {count(len(sizes), 'file')}, none of them large, in {_with_sizes(_largest_folders(sizes))}"
    text = f"the change is too large to review (the limit is {limit}); {review.context.scanner.mask_text(cause)}"
    return Obstacle(reason="too_large", key="too_large", text=text)


def _largest_folders(sizes: Counter[str]) -> list[tuple[str, int]]:
    folders: Counter[str] = Counter()
    for path, length in sizes.items():
        folder, slash, _ = path.partition("/")
        folders[f"{folder}/" if slash else "./"] += length
    return folders.most_common(MOST_NAMED)


def _with_sizes(named: Sequence[tuple[str, int]]) -> str:
    return ", ".join(f"{name} ({size(length)})" for name, length in named)
