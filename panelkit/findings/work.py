"""What git says of the work that a change belongs to: which findings concern it, where they are, and their code."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from panelkit.config.load import Config
from panelkit.findings.code import SHORTEST_ANCHOR, Head, Texts, anchor_of
from panelkit.findings.standing import Case, Position, Standing, cases_of, standing_of
from panelkit.git.branches import push_remote
from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch
from panelkit.git.versions import Versions
from panelkit.model.change import Change, change_id, printable
from panelkit.model.review import SEVERITIES, Finding
from panelkit.model.rows import Code, Raised, Version, path_label
from panelkit.store.record import Record

FILES_BY_LINE = 50  # of more files than this, each counts as one hunk
MOST_HUNKS = 100  # as the code of a finding that names no changed line
MOST_ANCHORS = 200  # for one reply; each is looked for in the whole project


class Place(Struct, frozen=True):
    """Where a finding's lines are in the head, and whether they are as they were."""

    finding: Finding
    is_intact: bool


def load_cases(record: Record, labels: Iterable[str] | None = None, *, give_ids: bool = True) -> list[Case]:
    """All that was said about the findings that have one of these labels.

    A finding gets its id when it is first loaded to be shown: the worst first, then by place. So it does not matter
    which of the seats that were asked together was the first to answer.
    """
    with record.locked():
        cases = cases_of(record.statements(labels))
        numbers = record.ids(cases)
        if give_ids and len(numbers) < len(cases):
            record.give_ids([case.key for case in sorted(cases.values(), key=_order) if case.key not in numbers])
            numbers = record.ids(cases)
    for key, number in numbers.items():
        cases[key].id = f"F{number}"
    return list(cases.values())


def _order(case: Case) -> tuple[int, bool, str, int, str]:
    severity = min(SEVERITIES.index(raised.words.severity) for raised in case.raised)
    words = case.raised[0].words
    return severity, not words.path, words.path or "", words.line or 0, words.title


def protected_tips(config: Config) -> list[str]:
    repo, rules = config.repo, config.branch_rules
    if repo.root is None and repo.config("core.bare") == "true":  # a server
        tips = rules.tips(None, protected_only=True)
    else:
        tips = rules.known(push_remote(repo, repo.branch), protected_only=True)
    return [*tips, config.policy.tip.oid] if config.policy.tip else tips


def thread_marks(repo: Repo, thread: str, branch: str | None) -> list[str]:
    """Where git keeps no reflog, as on a server, only a branch's name joins its versions."""
    has_no_reflog = repo.root is None or repo.config("core.logAllRefUpdates") == "false"
    if not thread and has_no_reflog:
        thread = branch or ""
    return [f"thread:{printable(thread)}"] if thread else []


class Work:
    """A change, with all under it that has not reached a protected branch. It asks git only when it is asked."""

    def __init__(self, config: Config, git: Scratch, change: Change) -> None:
        self.repo = config.repo
        self.change = change
        self.texts = Texts(git)
        self._config = config
        self._target = change.onto  # the tip of the protected branch that it is bound for
        if not change.onto and not change.is_first_push:
            self._target = config.policy.commit
        self._found: tuple[object, list[Standing]] = None, []
        self._renames: dict[str, dict[str, str]] = {}

    # Its history

    @cached_property
    def _versions(self) -> Versions:
        return Versions(self.repo, [*protected_tips(self._config), *filter(None, [self._target])])

    @cached_property
    def _tips(self) -> list[str]:
        """The commit that is the head, or those that it is about to be made from."""
        change = self.change
        tips = [change.tip] if change.tip else []
        if change.kind == "merge":
            parents = {parent for commit in change.commits for parent in commit.parents}
            tips += [commit.oid for commit in change.commits if commit.oid not in parents]
        return tips

    @cached_property
    def _is_committed(self) -> bool:
        change = self.change
        return change.kind != "merge" and change.tip is not None and self.repo.tree(change.tip) == change.head

    @property
    def _is_uncommitted_here(self) -> bool:
        return not self._is_committed and self.change.tip == self.repo.head and self.change.kind != "document"

    @cached_property
    def _thread(self) -> list[str]:
        return thread_marks(self.repo, self.change.thread, self.change.branch)

    @cached_property
    def _own_commits_and_forks(self) -> tuple[set[str], list[str]]:
        return self._versions.own_commits(self._tips), self._versions.forks(self._tips)

    @property
    def forks(self) -> list[str]:
        """Where it left the protected branches."""
        return self._own_commits_and_forks[1]

    @cached_property
    def _start(self) -> str:
        """The tree from which the work counts: the fork, unless the change itself starts there or earlier."""
        own, forks = self._own_commits_and_forks
        has_earlier_commits = not own.isdisjoint(self.change.builds_on)
        return self.repo.tree(forks[0]) if forks and has_earlier_commits else self.change.base

    @cached_property
    def _paths(self) -> list[str]:
        return self._paths_since(self._start)

    def _paths_since(self, tree: str) -> list[str]:
        change = self.change
        entries = change.entries if tree == change.base else entries_between(self.repo, tree, change.head)
        return self.texts.paths_of(entries)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """By which an override knows this change again: alone, or together with the work under it."""
        change = self.change
        ids = [change.head, change.id] if change.entries else [change.head]
        if self._start != change.base and (entries := entries_between(self.repo, self._start, change.head)):
            ids.append(change_id(entries))
        return tuple(ids)

    def version(self, run: str) -> Version:
        """Descendants know it by its commit, or by its tree once that is committed."""
        return self._version(run, [self.change.head])

    def version_objected_to(self, run: str) -> Version:
        """An objection to uncommitted work follows whatever is made here next.

        It is not marked by its tree: a revert has that of an older commit, whose descendants are innocent.
        """
        change = self.change
        marks = [f"change:{change.id}"] if change.entries else []
        if change.kind == "merge":
            marks += self._tips[1:]
        elif self._is_uncommitted_here and not change.thread:
            marks += [move.mark for move in self._versions.moves_here()[-1:]]
        return self._version(run, marks)

    def version_with_fix(self, run: str) -> Version:
        """An uncommitted fix counts for the commit that gets its tree, but not for an older one that had it."""
        if self._is_committed or self.change.head in self._versions.marks_under(self._tips):
            return self._version(run, [])
        return self.version(run)

    def _version(self, run: str, marks: Sequence[str]) -> Version:
        change = self.change
        commits = self._tips if self._is_committed else []
        return Version(
            run=run,
            change=change.id,
            base=change.base,
            head=change.head,
            marks=(*marks, *self._thread, *commits),
            builds_on=change.builds_on,
        )

    def _marks_of_head(self) -> set[str]:
        own, _ = self._own_commits_and_forks
        branches = [name for name, oid in self.repo.branches().items() if oid in own or oid == self._target]
        self._versions.read_reflogs([*branches, *filter(None, [self.change.branch])])
        moves = self._versions.moves_here() if self._is_uncommitted_here else []
        marks = self._versions.marks_under([*self._tips, *(move.commit for move in moves)])
        return {self.change.head, f"change:{self.change.id}", *marks, *self._thread, *(move.mark for move in moves)}

    @cached_property
    def own_marks(self) -> set[str]:
        """Those of its earlier versions, less most of what has reached a protected branch."""
        return self._marks_of_head()

    # The findings that concern it

    @cached_property
    def _landed(self) -> list[str]:
        """The commits whose findings are not this change's. The first is the one to compare with."""
        if self._target is None or not self._tips:
            return []
        is_side_branch = not self.change.protected and not self.change.is_tag
        return [*self.forks, self._target] if is_side_branch else [self._target]

    @property
    def _compared_tree(self) -> str:
        return self.repo.tree(self._landed[0]) if self._landed else self._start

    @cached_property
    def _edited_paths(self) -> list[str]:
        return [*self._paths_since(self.change.base), *self._paths]

    @cached_property
    def _differing_paths(self) -> list[str]:
        paths = self._paths_since(self.change.base)
        if self._tips:
            paths += self._paths_since(self._compared_tree)
        return list(dict.fromkeys(paths))

    @cached_property
    def position(self) -> Position:
        _ = self.own_marks  # it is to be without the history that is loaded now
        versions, change = self._versions, self.change
        versions.load_protected([*self.forks, *self._landed])
        return Position(
            head=self._head(change.head, self._marks_of_head()),
            base=self._head(change.base, versions.marks_under(change.builds_on)),
            landed=[self.head_at(oid) for oid in dict.fromkeys(self._landed)],
            ids=self.ids,
        )

    def head_alone(self) -> Head:
        """Without its history, which costs calls of git."""
        return self._head(self.change.head, set())

    def head_at(self, commit: str) -> Head:
        return self._head(self.repo.tree(commit), self._versions.marks_under([commit]))

    def _head(self, tree: str, marks: set[str]) -> Head:
        return Head(self.texts, tree, marks, self._differing_paths, edited=self._edited_paths)

    @cached_property
    def _labels(self) -> set[str]:
        """A finding that stands here and not on the protected branch has to do with how the two differ."""
        labels = set(self.own_marks)
        for path in self._differing_paths:
            now, before = self.texts.at(self.change.head, path), self.texts.at(self._compared_tree, path)
            labels.add(path_label(path))
            labels.update(map(anchor_of, set(now.lines).difference(before.lines)))
        if self._landed and self._landed[0] not in self.forks:
            _ = self.position
            labels |= self._versions.marks_under(self._landed) ^ self._marks_of_head()
        return labels

    def findings(self, record: Record, *, everything: bool = False, give_ids: bool = True) -> list[Standing]:
        """Those that concern the head. Without `everything`, less most that only stand on the protected branch."""
        has_no_code = not self._tips and not self.change.entries
        if has_no_code or not (last := record.last_statement()):
            return []
        asked = (last, everything, give_ids)
        if self._found[0] != asked:
            cases = load_cases(record, None if everything else self._labels, give_ids=give_ids)
            self._found = asked, [standing for case in cases if (standing := standing_of(case, self.position))]
        return self._found[1]

    # Places

    def place(self, raised: Raised) -> Place:
        """Follow a finding's lines into the head."""
        words, texts = raised.words, self.texts
        if words.path is None or not raised.blob:
            return Place(words, False)
        path = self._path_now(raised)
        blob = texts.blob(self.change.head, path)
        if blob == raised.blob:
            return Place(replace(words, path=path), True)
        if words.line is None or raised.lines is None:
            return Place(replace(words, path=path, located=bool(blob)), False)

        expected, was_edited = self._line_now(raised.blob, blob, words.line)
        copies = texts.text(blob).find(raised.lines)
        found = [lines for lines in copies if abs(lines.start - expected) <= 1 and not was_edited]
        if not found and len(copies) == 1 and len(texts.text(raised.blob).find(raised.lines)) <= 1:
            found = copies  # git shows a moved block as an edit
        if not copies:
            path, found = next(self.head_alone().copies(raised.lines), (path, []))
        if found:
            lines = min(found, key=lambda lines: abs(lines.start - expected))
            return Place(replace(words, path=path, line=lines.start, end_line=lines[-1]), True)
        last_line = len(texts.text(blob).lines) - 2
        line = min(expected, last_line) if last_line else words.line
        return Place(replace(words, path=path, line=line, end_line=None, located=bool(blob)), False)

    def _path_now(self, raised: Raised) -> str:
        path, earlier = raised.words.path or "", raised.version.head
        if self.texts.blob(self.change.head, path) or not self.repo.objects.info(earlier):
            return path
        if earlier not in self._renames:
            from panelkit.git.diffs import renames

            self._renames[earlier] = renames(self.texts.git, earlier, self.change.head)
        return self._renames[earlier].get(path, path)

    def _line_now(self, old_blob: str, new_blob: str, line: int) -> tuple[int, bool]:
        """Its number after the edit, and whether it was edited itself. Git may have pruned the old version."""
        if not self.texts.text(old_blob).content:
            return line, False
        edits = self.texts.edits(old_blob, new_blob)
        count = bisect_right(edits, line, key=lambda edit: edit[0].start)
        if not count:
            return line, False
        old, new = edits[count - 1]
        if line not in old:
            return new.stop + line - old.stop, False
        now = max(new.start, min(new.start + line - old.start, new.stop - 1))
        before, after = self.texts.text(old_blob).lines[line], self.texts.text(new_blob).lines[now]
        return now, before.split() != after.split()

    def is_in(self, finding: Finding, blob: str) -> bool:
        """Whether the lines that a finding names in the head are in this version of their file too."""
        lines = self.named_lines(finding)
        return lines is not None and bool(self.texts.text(blob).find(lines))

    def new_since(self, tree: str) -> tuple[list[str], set[str]]:
        """The paths that have changed since a tree, and the words that are new in them."""
        if not self.repo.objects.info(tree):
            tree = self.change.base
        paths = self._paths_since(tree)
        before: set[bytes] = set()
        after: set[bytes] = set()
        for path in paths:
            for words, version in ((before, tree), (after, self.change.head)):
                words.update(re.findall(rb"\w+", self.texts.at(version, path).content))
        return paths, {word.decode() for word in after - before}

    # Code

    def named_lines(self, finding: Finding) -> Code | None:
        if not (finding.path and finding.line and finding.located):
            return None
        text = self.texts.at(self.change.head, finding.path)
        code = text.code(finding.path, finding.lines)
        return code if code.size else None

    @cached_property
    def hunks(self) -> list[Code]:
        return self.texts.hunks(self._start, self.change.head, self._paths, FILES_BY_LINE)

    def code_of(self, finding: Finding, anchors: Collection[bytes]) -> tuple[Code, ...]:
        """The lines that it names, if the work has changed them; otherwise any hunk of the work.

        Where the change that was read did not write those lines, it may be the cause, so its own hunks count too.
        """
        named = self._named_code(finding, anchors)
        hunks: list[Code] = []
        if self._start != self.change.base and not self._written(finding, since=self.change.base):
            paths = self._paths_since(self.change.base)
            hunks += self.texts.hunks(self.change.base, self.change.head, paths, FILES_BY_LINE)
        if not named:
            hunks += self.hunks
        hunks.sort(key=lambda hunk: hunk.path != finding.path)
        return tuple(dict.fromkeys([*named, *hunks]))[:MOST_HUNKS]

    def _named_code(self, finding: Finding, anchors: Collection[bytes]) -> list[Code]:
        """One for each run of changed lines, as other work may edit the lines between them."""
        path, named = finding.path or "", []
        old, new = self.texts.blob(self._start, path), self.texts.blob(self.change.head, path)
        for lines in self._written(finding, since=self._start):
            [code] = self.texts.codes(path, old, new, [lines])
            longest = self._longest_line(path, lines)
            if code.size and longest in anchors:
                code = replace(code, anchor=anchor_of(longest))
            named.append(code)
        return named

    def anchors(self, findings: Sequence[Finding]) -> set[bytes]:
        """Of the longest lines of these findings' code, those that the project had nowhere before this work."""
        candidates = []
        for finding in findings:
            for lines in self._written(finding, since=self._start):
                line = self._longest_line(finding.path or "", lines)
                if len(line) >= SHORTEST_ANCHOR and b"\0" not in line:
                    candidates.append(line)
        del candidates[MOST_ANCHORS:]
        return set(candidates) - self.texts.lines_in(self._start, candidates)

    def _longest_line(self, path: str, lines: range) -> bytes:
        """Less its indentation."""
        text = self.texts.at(self.change.head, path)
        return max((line.strip() for line in text.lines[lines.start : lines.stop]), key=len)

    def _written(self, finding: Finding, *, since: str) -> list[range]:
        """The runs of its lines that have been written since a tree."""
        if not (finding.path and finding.line and finding.located):
            return []
        edits = self.texts.edits(self.texts.blob(since, finding.path), self.texts.blob(self.change.head, finding.path))
        named, runs = finding.lines, []
        for _, new in edits[bisect_right(edits, named.start, key=lambda edit: edit[1].stop) :]:
            if new.start >= named.stop:
                break
            if lines := range(max(new.start, named.start), min(new.stop, named.stop)):
                runs.append(lines)
        return runs

    def has_written(self, finding: Finding) -> bool:
        return bool(self._written(finding, since=self._start))

    def fix_since(self, raised: Sequence[Raised]) -> list[Code]:
        """The edits since the tree in which these were raised. What a rebase has brought counts only if that is all."""
        earlier = raised[0].version
        if not self.repo.objects.info(earlier.head):
            return self.hunks
        own = {*self._paths, *(each.words.path for each in raised)}
        if self.repo.objects.info(earlier.base):
            own.update(self.texts.paths_of(entries_between(self.repo, earlier.base, earlier.head)))
        edited = self._paths_since(earlier.head)
        paths = [path for path in edited if path in own] or edited
        return self.texts.hunks(earlier.head, self.change.head, paths, FILES_BY_LINE)
