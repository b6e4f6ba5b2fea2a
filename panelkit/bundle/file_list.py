"""The list of a change's files. Every part repeats it, so a long one is counted by folder."""

from collections import Counter
from collections.abc import Sequence

from panelkit.bundle.quoting import name
from panelkit.model.change import FileChange
from panelkit.model.words import count

HIDDEN_NAMED = 300  # past this, files that are not shown are counted by folder; the decision still names each
LEAST_BYTES = 2_000
DEEPEST_FOLDER = 8


def file_list(files: Sequence[FileChange], part_bytes: int) -> list[str]:
    """The files that are shown, then the others. Each kind takes about a tenth of a part at most."""
    room = max(LEAST_BYTES, part_bytes // 10)
    shown = [file for file in files if file.reviewed]
    lines = [_line(file) for file in shown]
    if _size(lines) > room:
        lines = _by_folder(shown, room)

    hidden = [file for file in files if not file.reviewed]
    named, used = 0, 0
    for file in hidden[:HIDDEN_NAMED]:
        used += _size([_line(file)])
        if used > room:
            break
        lines.append(_line(file))
        named += 1
    return lines + _rest_of_hidden(hidden[named:], room)


def _line(file: FileChange) -> str:
    if not file.reviewed:
        return f"{file.status} {name(file.path)} (not reviewed: {file.why})"
    origin = f" (from {name(file.old_path)})" if file.old_path else ""
    return f"{file.status} {name(file.path)}{origin}"


def _by_folder(shown: Sequence[FileChange], room: int) -> list[str]:
    """Counts for the deepest folders that fit."""
    old_names = {file.old_path for file in shown}
    for depth in range(DEEPEST_FOLDER, -1, -1):
        counts = Counter((file.status, _folder(file, depth)) for file in shown if file.path not in old_names)
        lines = [f"{status} {count(number, 'file')} under {folder}" for (status, folder), number in counts.items()]
        if _size(lines) <= room:
            break
    return lines


def _rest_of_hidden(hidden: Sequence[FileChange], room: int) -> list[str]:
    for depth in (1, 0):
        counts = Counter((_folder(file, depth), file.why) for file in hidden)
        lines = [f"{count(n, 'more file')} under {folder} (not reviewed: {why})" for (folder, why), n in counts.items()]
        if _size(lines) <= room:
            break
    return lines


def _folder(file: FileChange, depth: int) -> str:
    folders = file.path.split("/")[:-1]
    return f"{name('/'.join(folders[:depth]) or '.')}/"


def _size(lines: Sequence[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
