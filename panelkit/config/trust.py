"""The keys of `.panel.toml` that run a program, or choose where text and credentials go, need this clone's consent."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from panelkit.config.layers import Layer, parse_layer, without
from panelkit.config.policy import FILE, OwnLayers, Policy, policy_layer
from panelkit.git import merges
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.versioned import Versioned
from panelkit.store.files import Store, digest

GUARDED = ("command", "url", "env", "pass_env", "args", "auth", "key_env")
Programs = Literal["released", "tracked", "all"]  # those that the policy commit has, those and tracked ones, or any


class Grant(NamedTuple):
    """One thing to consent to."""

    what: str
    values: dict[str, Any]

    @property
    def key(self) -> str:
        return digest(self.what, self.values)

    @property
    def is_edited_program(self) -> bool:
        return "sha256" in self.values

    def __str__(self) -> str:
        import json  # a passed push does without it

        return f"{self.what}: " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in self.values.items())


class Trust(Versioned, kw_only=True):
    accepted: list[str] = []
    edit: str | None = None  # the user's own text of the file
    edit_of: str = ""  # the policy's blob that the edit replaces
    edit_at: str | None = None  # the policy commit at that time; empty where there was none
    drafting: bool = False  # `init` wrote the file here, and the policy commit has none yet

    def lacking(self, needed: Iterable[Grant]) -> list[Grant]:
        return [grant for grant in needed if grant.key not in self.accepted]


def load_trust(store: Store) -> Trust:
    return store.load("trust.json", Trust) or Trust()


def grants(layer: Layer, policy: Policy, programs: Programs = "tracked") -> list[Grant]:
    """What `.panel.toml` needs consent for. A program that is not tracked needs none until it is."""
    found = [Grant("check", check) for check in layer.get("checks", ())]
    if layer.get("notify"):
        found.append(Grant("notify", {"run": layer["notify"]}))
    repro = without(layer.get("repro", {}), ["hint"])
    if repro.get("enabled") or repro.get("link") or repro.get("tools"):
        found.append(Grant("repro", repro))
    for board, seat in _seats(layer):
        if seat.keys() & GUARDED:
            # Vendor and model decide whose key a seat gets, so consent to a url does not carry over to other ones.
            keys = (*GUARDED, "vendor", "model") if "auth" in seat else GUARDED
            values = {key: seat[key] for key in keys if key in seat}
            found.append(Grant(f"board {board}, {seat['harness']} seat", values))
    return [*found, *_edited_programs(policy, layer, programs)]


def rewritten_programs(layers: Iterable[Layer], policy: Policy) -> Iterator[Grant]:
    """The user's own files need no trust, but a program of the policy commit that they name is not the user's own."""
    for layer in layers:
        yield from _edited_programs(policy, layer, "released")


def is_relative(word: str) -> bool:
    return "/" in word and not os.path.isabs(word)


def repository_files(root: Path, command: Sequence[str]) -> Iterator[str]:
    """The words of a command that are paths from the repository's root."""
    for word in command:
        if is_relative(word) and (word == command[0] or os.path.isfile(root / word)):
            yield word


def _seats(layer: Layer) -> Iterator[tuple[str, Layer]]:
    for name, board in layer.get("boards", {}).items():
        for seat in board["seats"]:
            yield name, seat


def _edited_programs(policy: Policy, layer: Layer, programs: Programs) -> Iterator[Grant]:
    """A program runs from the work tree, where the change under review may have rewritten it, or a link to it."""
    repo = policy.repo
    if repo.root is None:
        return
    words = set(repository_files(repo.cwd, layer.get("notify", ())))
    for _, seat in _seats(layer):
        words.update(repository_files(repo.cwd, seat.get("command", ())))
    for word in sorted(words):
        path = os.path.normpath(word)
        if path.startswith("../") or not (repo.cwd / path).is_file():
            continue
        released = policy.follow_links(path)
        if released is not None:
            needs_consent = released != repo.text("hash-object", "--", path)
        else:
            needs_consent = programs == "all" or (programs == "tracked" and _is_tracked(repo, repo.cwd / path))
        if needs_consent:
            content = hashlib.sha256((repo.cwd / path).read_bytes()).hexdigest()
            yield Grant(f"the program {word}, which differs from the policy commit's", {"sha256": content})


def _is_tracked(repo: Repo, file: Path) -> bool:
    """Under its own name, or where its links lead."""
    paths = [str(file)]
    if file.resolve().is_relative_to(repo.cwd.resolve()):
        paths.append(str(file.resolve()))
    return bool(repo.run("--literal-pathspecs", "ls-files", "--", *paths))


def accept(store: Store, policy: Policy, own: OwnLayers) -> tuple[list[Grant], Layer | None]:
    """Accept the user's own edit, else the policy's file. Returns what that grants, and the edit."""
    edit, edited = policy.own_edit(), None
    if edit is None:  # what is in force with --board and without differs where the policy's board is broken
        layers = [policy_layer(policy, own._replace(board_given=given))[0] for given in (False, True)]
    else:
        edited = parse_layer(edit, FILE)
        layers = [edited]
    needed = []
    for layer in layers:
        needed += grants(layer, policy, "all")
    needed += rewritten_programs(own.layers, policy)
    granted = {grant.key: grant for grant in needed}
    before = load_trust(store)
    trust = Trust(
        accepted=sorted({*before.accepted, *granted}),
        edit=edit,
        edit_of=policy.blob,
        edit_at=policy.commit or "",
        drafting=before.drafting and edit is not None and not policy.blob,
    )
    store.save("trust.json", trust)
    return list(granted.values()), edited


def edit_in_force(policy: Policy, trust: Trust) -> str | None:
    """A trusted edit lapses when the user deletes it, and for good when the policy's file changes, even back again."""
    if trust.edit is None or trust.edit_of != policy.blob:
        return None
    if trust.edit_at is not None and policy.was_edited_since(trust.edit_at):
        return None
    is_deleted = not (policy.repo.cwd / FILE).exists() and not policy.another_branch_holds(trust.edit)
    return None if is_deleted else trust.edit


def has_new_edit(store: Store, policy: Policy) -> bool:
    """Whether `accept` would put an edit of the file in force."""
    return policy.own_edit() not in (None, edit_in_force(policy, load_trust(store)))


def start_draft(store: Store, policy: Policy, suggested: Layer) -> None:
    """Accept the file that `init` wrote, with the check that it suggests, and from now on follow its edits."""
    accept(store, policy, OwnLayers())
    trust = load_trust(store)
    accepted = sorted({*trust.accepted, *(grant.key for grant in grants(suggested, policy))})
    store.save("trust.json", replace(trust, accepted=accepted, drafting=not policy.blob))


def follow_draft(store: Store, policy: Policy, trust: Trust) -> Trust:
    """Put the user's latest edit of the first policy in force. What it runs or contacts still needs consent.

    During a merge the work tree holds somebody else's text, which must not loosen its own gate.
    """
    if not trust.drafting or policy.blob or merges.under_way(policy.repo) or merges.incoming(policy.repo):
        return trust
    edit = policy.own_edit()
    if edit is None or edit == trust.edit:
        return trust
    if current_agent() and not parse_layer(trust.edit or "", FILE).get("agent_overrides"):
        return trust  # to put an edit in force is to grant trust
    parse_layer(edit, FILE)  # a broken edit is reported, and not kept
    trust = replace(trust, edit=edit)
    store.save("trust.json", trust)  # so that it holds on other branches too
    return trust
