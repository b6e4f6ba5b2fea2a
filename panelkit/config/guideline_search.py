"""Searching a commit for its rules files, and working out what each covers."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.config.front_matter import split_front_matter
from panelkit.config.policy import blob_text
from panelkit.config.schema import RULES_NAMES, Settings
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.git.scratch import scratch
from panelkit.git.tree_files import TreeFile, file_at, files_matching
from panelkit.model.binary import is_pointer
from panelkit.model.change import SYMLINK
from panelkit.model.errors import UsageError
from panelkit.model.globs import compile_globs, has_wildcard, normalize
from panelkit.model.guidelines import RulesFile
from panelkit.store.files import digest

TOOL_FOLDERS = (".github", ".claude", ".codex", ".gemini", ".cursor")  # a file there speaks for the folder above
IMPORT_ONLY = re.compile(r"(?:#.*\n\s*)?@(\S+\.\w+)")  # a CLAUDE.md that only says @AGENTS.md is a link too
MAX_LINKS = 5


def find_rules_files(repo: Repo, commit: str, settings: Settings) -> list[RulesFile]:
    """Empty files are left out. Those that cannot be sent say why."""
    files, sources = [], {}
    for found in files_matching(repo, commit, compile_globs(settings.guidelines)):
        file = RulesFile(path=found.path, folder=_covered_folder(found.path, settings.guidelines))
        try:
            target, text = _follow_links(repo, commit, found)
        except UsageError as error:
            files.append(replace(file, skipped=error.message))
            continue
        except GitError:
            files.append(replace(file, blob=found.side.oid, skipped=f"git cannot read {found.path}"))
            continue
        globs, body = split_front_matter(text)
        if body:
            file = replace(file, globs=globs, blob=target.side.oid, is_link=target != found)
            files.append(replace(file, size=len(body.encode()), text_id=digest(body.split())))
            sources[file.path] = target.path
    return _skip_private(repo, files, sources, settings.private) if sources else files


def rules_text(repo: Repo, oid: str, path: str) -> str:
    """Raises UsageError for a file that is too large or no text."""
    text = blob_text(repo, oid, path)
    if "\0" in text or is_pointer(text.encode()):
        raise UsageError(f"{path} is not a text file")
    return text


def _follow_links(repo: Repo, commit: str, start: TreeFile) -> tuple[TreeFile, str]:
    """The file that holds the text, and that text. Links are followed only inside the commit."""
    file = start
    for _ in range(MAX_LINKS):
        text = rules_text(repo, file.side.oid, start.path)
        if file.side.mode == SYMLINK:
            link = text
        elif imported := IMPORT_ONLY.fullmatch(text.strip()):
            link = imported[1]
        else:
            return file, text
        path = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), link))
        target = None if path.partition("/")[0] in ("", "..") else file_at(repo, commit, path)
        if target is None:
            break
        file = target
    raise UsageError(f"{start.path} links to no file of the repository")


def _covered_folder(path: str, patterns: Sequence[str]) -> str:
    """web/AGENTS.md covers web/. A file that the configuration picks out, such as docs/style.md, covers everything."""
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


def _skip_private(
    repo: Repo, files: list[RulesFile], sources: dict[str, str], private: Sequence[str]
) -> list[RulesFile]:
    """`sources` maps each readable file's path to the path that its text comes from."""
    with scratch(repo) as git:
        hidden = git.matching(private, [path.encode() for path in {*sources, *sources.values()}])
    checked = []
    for file in files:
        if not file.skipped and hidden & {file.path.encode(), sources[file.path].encode()}:
            file = RulesFile(path=file.path, folder=file.folder, skipped=f"{file.path} is `private`")
        checked.append(file)
    return checked
