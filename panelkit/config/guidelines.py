"""Which of the project's rules files reviewers get for a change.

They always come from the policy commit, and no link or import leaves it. The regular expressions here are not
compiled at import, as a push that finds the index needs none of them.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from panelkit import __version__
from panelkit.config.policy import Policy, blob_text
from panelkit.config.schema import RULES_NAMES, Settings
from panelkit.git.repo import Repo, blobs_of
from panelkit.git.runner import GitError
from panelkit.git.scratch import scratch
from panelkit.model.change import SYMLINK, Change, decode
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.globs import compile_globs, has_wildcard, normalize
from panelkit.model.review import Finding
from panelkit.model.texts import is_pointer, read_text
from panelkit.model.versioned import Versioned
from panelkit.store.files import Store, digest

PROMPT_BYTES = 16_000  # past this, rules files other than REVIEW.md are offered as files to open
INDEX = "rules-files.json"  # in the store. Without it a passed push took 31% more CPU time among 20,000 files


class RulesFile(Struct, frozen=True, kw_only=True):
    """A rules file of the policy commit. Its text is not kept here, as it may hold a secret."""

    path: str
    origin: str = ""  # the file whose imports lead to this one; else its own path
    folder: str = ""  # it covers only this folder; with a final slash
    globs: tuple[str, ...] = ()  # and there only these files, by its front matter
    blob: str = ""  # for a link, that of its target
    size: int = 0
    text_id: str = ""  # the same for copies
    is_link: bool = False  # or imported
    may_come_later: bool = False  # git could not read it, but may be able to fetch it
    skipped: str | None = None  # why it cannot be sent

    @property
    def is_review_file(self) -> bool:
        return self.origin.rpartition("/")[2].lower() == "review.md"

    @property
    def scope(self) -> list[str]:
        """What it covers, for people; empty for the whole project."""
        if self.globs:
            return [self.folder + glob for glob in self.globs]
        return [self.folder] if self.folder else []

    def covers(self, paths: Sequence[str]) -> bool:
        if not self.globs:
            return not self.folder or any(path.startswith(self.folder) for path in paths)
        globs = []
        for glob in self.globs:
            # As in gitignore, a glob without a slash matches at any depth, and a folder's name matches all in it.
            if "/" not in glob.rstrip("/"):
                glob = f"**/{glob}"
            globs += [glob, f"{glob}/**"]
        pattern = compile_globs(globs)
        return any(path.startswith(self.folder) and pattern.fullmatch(path, len(self.folder)) for path in paths)


class Guideline(Struct, frozen=True, kw_only=True):
    """A rules file and its copies, as far as they cover a change."""

    path: str
    applies_to: list[str]  # folders and globs; empty for the whole project
    copies: list[str]
    size: int
    sent: Literal["in_prompt", "as_file"]
    blob: str
    text_id: str


class RulesIndex(Versioned, kw_only=True):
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
        return [(each, _read_rules(self._repo, each.blob, each.path)[1]) for each in self.covering(paths)]

    def skipped(self, paths: Sequence[str] | None = None) -> list[str]:
        """A line for each file that would be sent if it could be."""
        lines = [f"Reviewers do not get these rules: {file.skipped}." for file in self._covering(paths) if file.skipped]
        return list(dict.fromkeys(lines))

    def unreadable_in(self, change: Change) -> Iterator[str]:
        """A line for each rules file that this change brings, and that will be skipped once it is in force."""
        pattern = compile_globs(self._patterns)
        for entry in change.entries:
            if entry.new.is_blob and pattern.fullmatch(entry.path) and _may_hold_rules(entry.path):
                try:
                    _read_rules(self._repo, entry.new.oid, entry.path)
                except UsageError as error:
                    yield f"Reviewers will not get these rules: {error.message}."

    def _covering(self, paths: Sequence[str] | None) -> list[RulesFile]:
        return [file for file in self._files if paths is None or file.covers(paths)]


def _rules_files(policy: Policy, store: Store, settings: Settings) -> list[RulesFile]:
    if policy.commit is None or not settings.guidelines:
        return []
    key = digest(__version__, policy.commit, settings.guidelines, settings.private, RulesFile.__struct_fields__)
    if (index := store.load(INDEX, RulesIndex)) and index.key == key:
        return index.files

    files = list(Search(policy.repo, policy.commit, settings).rules_files())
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


# Searching a commit for its rules files, and working out what each covers


TOOL_FOLDERS = (".github", ".claude", ".codex", ".gemini", ".cursor")  # a file there speaks for the folder above
IN_RULES_FOLDER = r"(?i)(.*/|)\.(?:claude/rules|cursor/rules|github/instructions)/"
PROSE = (".md", ".mdc", ".markdown", ".txt")  # all that counts in such a folder
PICTURES = (".svg", ".drawio", ".excalidraw", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".pdf")
MAX_LINKS = 8  # on the way to one file
MAX_LINKED_FOLDERS = 3  # one inside another


class Search:
    def __init__(self, repo: Repo, commit: str, settings: Settings) -> None:
        self._repo = repo
        self._settings = settings
        self._pattern = compile_globs(settings.guidelines)
        self._sides = blobs_of(repo, commit)

    def rules_files(self) -> Iterator[RulesFile]:
        """Each is followed by what it imports. Empty files are left out, and those that cannot be sent say why."""
        for path in self._names:
            if self._pattern.fullmatch(path) and _may_hold_rules(path):
                yield from self._with_imports(path)

    def _with_imports(self, path: str) -> Iterator[RulesFile]:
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
            if text and not (imported and _has_only_imports(text)):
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
        globs, text = _read_rules(self._repo, blob, file.path)
        file = replace(file, globs=file.globs or globs, blob=blob, is_link=source != file.origin)
        return replace(file, size=len(text.encode()), text_id=digest(text.split())), source, text

    def _imports(self, text: str, importer: Sequence[str]) -> Iterator[str]:
        """Each is looked for beside the importing file, under both of its names, and then from the root."""
        folders = [*map(posixpath.dirname, importer), ""]
        for name in filter(_may_hold_rules, _imports_in(text)):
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


def _may_hold_rules(path: str) -> bool:
    suffix = posixpath.splitext(path.lower())[1]
    if re.match(IN_RULES_FOLDER, path):
        return suffix in PROSE or "." not in posixpath.basename(path)
    return suffix not in PICTURES


def _read_rules(repo: Repo, oid: str, path: str) -> tuple[tuple[str, ...], str]:
    """As `split_front_matter`. Raises UsageError for a file that is too large or no text."""
    text = blob_text(repo, oid, path)
    if "\0" in text or is_pointer(text.encode()):
        raise UsageError(f"{path} is not a text file")
    return split_front_matter(text)


def _covered_folder(path: str, patterns: Sequence[str]) -> str:
    """web/AGENTS.md covers web/. A file that the configuration picks out, such as docs/style.md, covers everything."""
    if in_rules_folder := re.match(IN_RULES_FOLDER, path):
        return in_rules_folder[1]
    *folders, name = path.split("/")
    matching = [normalize(pattern).lower() for pattern in patterns if compile_globs([pattern]).fullmatch(path)]
    is_for_its_folder = name.lower() in map(str.lower, RULES_NAMES) or all(map(_is_one_name_in_many_folders, matching))
    if not is_for_its_folder or "docs/review.md" in matching:
        return ""
    if folders and folders[-1].lower() in TOOL_FOLDERS:
        folders.pop()
    return "/".join([*folders, ""])


def _is_one_name_in_many_folders(pattern: str) -> bool:
    folder, _, name = pattern.rpartition("/")
    return has_wildcard(folder) and not has_wildcard(name)


# What a rules file says beside its rules: its `@` imports, and the globs in its front matter

CODE = r"(?ms)^[ \t]*(`{3,}+|~{3,}+).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`"
COMMENT = r"(?s)<!--(?:(?!<!--).)*?-->"
IMPORT = r"(?<![^\s(*])@((?:\\ |[^\s)*,;#])+)"
TITLE = r"\A\s*#.*"
FRONT_MATTER = r"(?s)\s*---[ \t]*\n(?P<keys>[\w#].*?)\n---[ \t]*(?:\n|\Z)"
KEY = r"(?m)^(\w[\w-]*)[ \t]*:(.*(?:\n(?![\w#]).*)*)"  # with the lines that continue it
GLOB_KEYS = ("applyto", "globs", "paths")  # of Copilot, Cursor and Claude
GLOB = r"(?:\{[^{}\n]*\}|[^,\n])+"  # a comma between braces does not end it
EVERYTHING = {"*", "**", "**/*"}
MAX_GLOBS = 200


def _imports_in(text: str) -> list[str]:
    """What follows each `@`, outside code and comments. Some of it may name a person, and no file."""
    prose = re.sub(COMMENT, "", re.sub(CODE, "", text))
    return [name.replace("\\ ", " ").rstrip(".:!?") for name in re.findall(IMPORT, prose)]


def _has_only_imports(text: str) -> bool:
    for pattern in (COMMENT, TITLE, IMPORT):
        text = re.sub(pattern, "", text)
    return not re.search(r"\w", text)


def split_front_matter(text: str) -> tuple[tuple[str, ...], str]:
    """The globs, and the text below the front matter. No globs means that the file applies to everything.

    Cursor writes `globs: *.ts`, which is not valid YAML, so no YAML parser is used.
    """
    block = re.match(FRONT_MATTER, text)
    if not block or not re.search(KEY, block["keys"]):
        return (), text.strip()
    keys = {key.lower(): value for key, value in re.findall(KEY, block["keys"])}
    globs: list[str] = []
    for key in GLOB_KEYS:
        globs += _globs(keys.get(key, ""))
    always = keys.get("alwaysapply", "").strip(" \n\"'").lower().startswith("true")
    if always or EVERYTHING.intersection(globs) or len(globs) > MAX_GLOBS:
        globs = []
    return tuple(globs), text[block.end() :].strip()


def _globs(value: str) -> Iterator[str]:
    """Read `a, b`, `"a,b"`, `[a, b]` or a list with dashes."""
    value = re.sub(r"(^|\s)#.*", "", value).strip().lstrip(">|")
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    for item in re.findall(GLOB, value):
        glob = item.strip().removeprefix("- ").strip(" \"'")
        if glob not in ("", "-", "null", "~") and not glob.startswith("!"):
            yield from _expand_braces(glob)


def _expand_braces(glob: str) -> list[str]:
    """`*.{ts,tsx}` is `*.ts` and `*.tsx`. It stops early once there are too many."""
    waiting = [glob]
    expanded: list[str] = []
    while waiting and len(expanded) <= MAX_GLOBS:
        current = waiting.pop()
        if braces := re.search(r"\{([^{}]*)\}", current):
            before, after = current[: braces.start()], current[braces.end() :]
            for choice in reversed(braces[1].split(",")):
                waiting.append(before + choice.strip() + after)
        else:
            expanded.append(current)
    return expanded


# Adding the reason of a dismissal to REVIEW.md, where it becomes a rule for later reviews


def remember_rule(root: Path | None, findings: Sequence[Finding], reason: str) -> list[Path]:
    """Add the rule to the file nearest to each finding, and return those files."""
    if root is None:
        raise UsageError("there is no work tree with a REVIEW.md", "Leave out --remember.")
    paths: dict[Path, list[str]] = {}
    for finding in findings:
        in_file = [finding.path] if finding.path and finding.located else []
        paths.setdefault(_nearest_review_file(root, *in_file), []).extend(in_file)
    additions = {}
    for file, about in paths.items():
        place = f" (in {', '.join(dict.fromkeys(about))})" if about else ""
        additions[file] = _addition(file, " ".join(f"- {reason}{place}".split()))
    for file, addition in additions.items():  # only now that none can be refused
        with file.open("ab") as rules:
            rules.write(addition)
    return list(additions)


def _nearest_review_file(root: Path, path: str = "REVIEW.md") -> Path:
    for folder in Path(path).parents:
        for file in sorted((root / folder).glob("*")):
            if file.name.lower() == "review.md" and file.is_file():
                target, top = file.resolve(), root.resolve()
                if not target.is_relative_to(top) or ".git" in map(str.lower, target.relative_to(top).parts):
                    raise UsageError(f"{file} is a link to a file outside the work tree", "Leave out --remember.")
                return file
    if (root / "REVIEW.md").is_symlink():
        raise UsageError("REVIEW.md is a link to a file that does not exist", "Remove it, or leave out --remember.")
    return root / "REVIEW.md"


def _addition(file: Path, rule: str) -> bytes:
    """The bytes to append, with the file's own line ends."""
    if not file.exists():
        return f"# Review rules\n\n{rule}\n".encode()
    text = read_text(file)
    if rule in text.split("\n"):
        return b""
    line_end = "\r\n" if b"\r\n" in file.read_bytes() else "\n"
    if text and not text.endswith("\n"):
        rule = line_end + rule
    return (rule + line_end).encode()
