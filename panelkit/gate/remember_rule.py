"""Adding the reason of a dismissal to REVIEW.md, where it becomes a rule for later reviews."""

from collections.abc import Sequence
from pathlib import Path

from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.model.texts import read_text

NAME = "REVIEW.md"


def remember_rule(root: Path | None, findings: Sequence[Finding], reason: str) -> list[Path]:
    """Add the rule to the file nearest to each finding, and return those files."""
    if root is None:
        raise UsageError(f"there is no work tree with a {NAME}", "Leave out --remember.")
    paths: dict[Path, list[str]] = {}
    for finding in findings:
        in_file = [finding.path] if finding.path and finding.located else []
        paths.setdefault(_nearest(root, *in_file), []).extend(in_file)
    additions = {file: _addition(file, _rule(reason, about)) for file, about in paths.items()}
    for file, addition in additions.items():
        with file.open("ab") as rules:
            rules.write(addition)
    return list(additions)


def _nearest(root: Path, path: str = NAME) -> Path:
    for folder in Path(path).parents:
        for file in sorted((root / folder).glob("*")):
            if file.name.lower() == NAME.lower() and file.is_file():
                if not file.resolve().is_relative_to(root.resolve()):
                    raise UsageError(f"{file} is a link to a file outside the repository", "Leave out --remember.")
                return file
    if (root / NAME).is_symlink():
        raise UsageError(f"{NAME} is a link to a file that does not exist", "Remove it, or leave out --remember.")
    return root / NAME


def _rule(reason: str, paths: Sequence[str]) -> str:
    about = f" (in {', '.join(dict.fromkeys(paths))})" if paths else ""
    return " ".join(f"- {reason}{about}".split())


def _addition(file: Path, rule: str) -> bytes:
    """The bytes to append, with the file's own line ends."""
    if not file.exists():
        return f"# Review rules\n\n{rule}\n".encode()
    text = read_text(file)
    if rule in text.split("\n"):
        return b""
    addition = f"{rule}\n" if not text or text.endswith("\n") else f"\n{rule}\n"
    return (addition.replace("\n", "\r\n") if b"\r\n" in file.read_bytes() else addition).encode()
