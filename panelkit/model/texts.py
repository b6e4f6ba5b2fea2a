"""Files that people write: configuration, notes and guidelines."""

from pathlib import Path

from panelkit.model.errors import UsageError
from panelkit.model.words import size

MAX_BYTES = 200_000


def check_size(length: int, source: str) -> None:
    if length > MAX_BYTES:
        raise UsageError(
            f"{source} is larger than {size(MAX_BYTES)}", "Shorten it, or check that it is the right file."
        )


def as_text(data: bytes, source: str) -> str:
    check_size(len(data), source)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source} is not UTF-8 (line {line})", "Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return as_text(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
