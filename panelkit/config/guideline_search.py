"""Searching a commit for its rules files, and working out what each covers. No link or import leaves the commit."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from panelkit.config.policy import blob_text
from panelkit.config.rules_text import imports_in, only_imports, split_front_matter
from panelkit.config.schema import RULES_NAMES, Settings
from panelkit.git.objects import files_matching
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.git.scratch import scratch
from panelkit.model.binary import is_pointer
from panelkit.model.change import SYMLINK, decode
from panelkit.model.errors import UsageError
from panelkit.model.globs import compile_globs, has_wildcard, normalize
from panelkit.model.guidelines import RulesFile
from panelkit.store.files import digest

TOOL_FOLDERS = (".github", ".claude", ".codex", ".gemini", ".cursor")  # a file there speaks for the folder above
IN_RULES_FOLDER = re.compile(r"(.*/|)\.(?:claude/rules|cursor/rules|github/instructions)/", re.IGNORECASE)
PROSE = (".md", ".mdc", ".markdown", ".txt")  # all that counts in such a folder
PICTURES = (".svg", ".drawio", ".excalidraw", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".pdf")
MAX_LINKS = 8  # on the way to one file
MAX_LINKED_FOLDERS = 3  # one inside another


class Search:
    def __init__(self, repo: Repo, commit: str, settings: Settings) -> None:
        self._repo = repo
        self._settings = settings
        self._pattern = compile_globs(settings.guidelines)
        self._sides = dict(files_matching(repo, commit, compile_globs(["**"])))

    def rules_files(self) -> Iterator[RulesFile]:
        """Each is followed by what it imports. Empty files are left out, and those that cannot be sent say why."""
        for path in filter(may_hold_rules, filter(self._pattern.fullmatch, self._names)):
            folder = _covered_folder(path, self._settings.guidelines)
            waiting, seen = [RulesFile(path=path, origin=path, folder=folder)], {self._resolve(path)}
            for file in waiting:
                try:
                    file, source, text = self._read(file)
                except UsageError as error:
                    yield replace(file, skipped=error.message)
                    continue
                except GitError:
                    yield replace(file, may_come_later=True, skipped=f"git cannot read {file.path}")
                    continue
                imported = list(self._imports(text, [source, file.path]))
                if text and not (imported and only_imports(text)):
                    yield file
                for name in imported:
                    if (target := self._resolve(name) or name) not in seen:
                        seen.add(target)
                        waiting.append(RulesFile(path=name, origin=path, folder=folder, globs=file.globs))

    def _read(self, file: RulesFile) -> tuple[RulesFile, str, str]:
        """The file with all its details, the path that holds its text, and that text."""
        source = self._resolve(file.path)
        if source not in self._sides:
            if file.path != file.origin:
                raise UsageError(f"{file.origin} imports {file.path}, which is no file of the repository")
            raise UsageError(f"{file.path} links to no file of the repository")
        if self._private & {file.path.encode(), source.encode()}:
            raise UsageError(f"{file.path} is `private`")
        blob = self._sides[source].oid
        globs, text = split_front_matter(rules_text(self._repo, blob, file.path))
        file = replace(file, globs=file.globs or globs, blob=blob, is_link=source != file.origin)
        return replace(file, size=len(text.encode()), text_id=digest(text.split())), source, text

    def _imports(self, text: str, importer: Sequence[str]) -> Iterator[str]:
        """Each is looked for beside the importing file, under both of its names, and then from the root."""
        folders = [*map(posixpath.dirname, importer), ""]
        for name in filter(may_hold_rules, imports_in(text)):
            for folder in folders:
                path = posixpath.normpath(posixpath.join(folder, name))
                if self._resolve(path) in self._sides:
                    yield path
                    break
            else:
                if name.lower().endswith(PROSE):  # other names may be those of people or packages
                    yield name

    @cached_property
    def _private(self) -> set[bytes]:
        with scratch(self._repo) as git:
            return git.matching(self._settings.private, map(str.encode, self._names))

    @cached_property
    def _names(self) -> list[str]:
        """The paths of the commit, and those under each linked folder that the patterns lead into."""
        named_folders = set("/".join(self._settings.guidelines).lower().split("/"))
        names = list(self._sides)
        links = [(path, 1) for path, side in self._sides.items() if side.mode == SYMLINK]
        for link, depth in links:
            if posixpath.basename(link).lower() not in named_folders and not self._pattern.fullmatch(f"{link}/a.md"):
                continue
            target = self._resolve(link)
            inside = [path for path in self._sides if path.startswith(f"{target}/")]
            if inside:
                names.remove(link)
            elif target not in self._sides and not self._pattern.fullmatch(link):
                names.append(f"{link}/*")  # so that it is named among the skipped
            for path in inside:
                if path.startswith(f"{self._resolve(path)}/"):
                    continue  # a link to a folder above itself
                names.append(link + path.removeprefix(target))
                if self._sides[path].mode == SYMLINK and depth < MAX_LINKED_FOLDERS:
                    links.append((names[-1], depth + 1))
        return names

    def _resolve(self, path: str) -> str:
        """The path with no link in it, as `realpath` gives it; empty where it leaves the commit or never ends."""
        real, rest, links = "", path.split("/"), 0
        while rest:
            step = posixpath.normpath(posixpath.join(real, rest.pop(0) or "/"))
            if step.startswith("/") or step == ".." or links > MAX_LINKS:
                return ""
            if step in self._sides and self._sides[step].mode == SYMLINK:
                try:
                    target = posixpath.normpath(decode(self._repo.objects.read(self._sides[step].oid)))
                except GitError:  # as in a partial clone that is offline
                    return ""
                rest, links = target.split("/") + rest, links + 1
            else:
                real = step
        return real


def may_hold_rules(path: str) -> bool:
    suffix = posixpath.splitext(path.lower())[1]
    if IN_RULES_FOLDER.match(path):
        return suffix in PROSE or "." not in posixpath.basename(path)
    return suffix not in PICTURES


def rules_text(repo: Repo, oid: str, path: str) -> str:
    """Raises UsageError for a file that is too large or no text."""
    text = blob_text(repo, oid, path)
    if "\0" in text or is_pointer(text.encode()):
        raise UsageError(f"{path} is not a text file")
    return text


def _covered_folder(path: str, patterns: Sequence[str]) -> str:
    """web/AGENTS.md covers web/. A file that the configuration picks out, such as docs/style.md, covers everything."""
    if in_rules_folder := IN_RULES_FOLDER.match(path):
        return in_rules_folder[1]
    *folders, name = path.split("/")
    matching = [normalize(pattern).lower() for pattern in patterns if compile_globs([pattern]).fullmatch(path)]
    if "docs/review.md" in matching:
        return ""
    if name.lower() not in map(str.lower, RULES_NAMES) and not all(map(_is_one_name_in_many_folders, matching)):
        return ""
    if folders and folders[-1].lower() in TOOL_FOLDERS:
        folders.pop()
    return "".join(f"{folder}/" for folder in folders)


def _is_one_name_in_many_folders(pattern: str) -> bool:
    folder, _, name = pattern.rpartition("/")
    return has_wildcard(folder) and not has_wildcard(name)
