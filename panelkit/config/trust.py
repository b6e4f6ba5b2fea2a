"""The keys of `.panel.toml` that run a program, or choose where text and credentials go, need this clone's consent."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from panelkit.config.layers import Layer, parse_layer
from panelkit.config.policy import FILE, OwnLayers, Policy, policy_layer
from panelkit.git import merges
from panelkit.model.agent import current_agent
from panelkit.model.versioned import Versioned
from panelkit.store.files import Store, digest

GUARDED = ("command", "url", "env", "pass_env", "args", "auth", "key_env")


class Trust(Versioned, kw_only=True):
    accepted: list[str] = []
    edit: str | None = None  # the user's own text of the file
    edit_of: str = ""  # the policy's blob that the edit replaces
    edit_at: str | None = None  # the policy commit at that time; empty where there was none
    drafting: bool = False  # `init` wrote the file here, and the policy commit has none yet

    def lacking(self, needed: Iterable["Grant"]) -> list["Grant"]:
        return [grant for grant in needed if grant.key not in self.accepted]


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
        import json

        return f"{self.what}: " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in self.values.items())


def load_trust(store: Store) -> Trust:
    return store.load("trust.json", Trust) or Trust()


def grants(layer: Layer, policy: Policy, *, untracked: bool = False) -> list[Grant]:
    """What `.panel.toml` needs consent for. A program that is not tracked needs none until it is."""
    found = [Grant("check", check) for check in layer.get("checks", ())]
    if layer.get("notify"):
        found.append(Grant("notify", {"run": layer["notify"]}))
    repro = {key: value for key, value in layer.get("repro", {}).items() if key != "hint"}
    if any(repro.get(key) for key in ("enabled", "link", "tools")):
        found.append(Grant("repro", repro))
    for name, board in layer.get("boards", {}).items():
        for seat in board["seats"]:
            if guarded := {key: seat[key] for key in GUARDED if key in seat}:
                # These decide whose key a seat gets, so consent to a url does not carry over to other ones.
                context = {key: seat[key] for key in ("vendor", "model") if key in seat and "auth" in seat}
                found.append(Grant(f"board {name}, {seat['harness']} seat", guarded | context))
    for grant, path, is_released in _edited_programs(policy, layer):
        if is_released or untracked or policy.repo.run("--literal-pathspecs", "ls-files", "--", path):
            found.append(grant)
    return found


def rewritten_programs(layers: Iterable[Layer], policy: Policy) -> list[Grant]:
    """The user's own files need no trust, but a program of the policy commit that they name is not the user's own."""
    return [grant for layer in layers for grant, _, is_released in _edited_programs(policy, layer) if is_released]


def is_relative(word: str) -> bool:
    return "/" in word and not os.path.isabs(word)


def repository_files(root: Path, command: Sequence[str]) -> list[str]:
    """The words of a command that are paths from the repository's root."""
    return [word for word in filter(is_relative, command) if word == command[0] or os.path.isfile(root / word)]


def _edited_programs(policy: Policy, layer: Layer) -> Iterator[tuple[Grant, str, bool]]:
    """A seat's program runs from the work tree, where the change under review may have rewritten it.

    Each comes with its path, and with whether the policy commit has a file there.
    """
    repo = policy.repo
    commands = [seat.get("command", ()) for board in layer.get("boards", {}).values() for seat in board["seats"]]
    commands.append(layer.get("notify", ()))
    words = {word for command in commands for word in repository_files(repo.cwd, command)} if repo.root else ()
    for word in sorted(words):
        path = os.path.normpath(word)
        if path.startswith("../") or not (repo.cwd / path).is_file():
            continue
        released = policy.blobs(path).get(path)
        if not released or repo.text("hash-object", "--", path) != released:
            content = hashlib.sha256((repo.cwd / path).read_bytes()).hexdigest()
            what = f"the program {word}, which differs from the policy commit's"
            yield Grant(what, {"sha256": content}), path, bool(released)


def accept(store: Store, policy: Policy, own: OwnLayers) -> tuple[list[Grant], Layer | None]:
    """Accept the user's own edit, else the policy's file. Returns what that grants, and the edit."""
    edit = policy.own_edit()
    layers = _layers_of_policy(policy, own) if edit is None else [parse_layer(edit, FILE)]
    granted: dict[str, Grant] = {}
    for layer in layers:
        granted |= {grant.key: grant for grant in grants(layer, policy, untracked=True)}
    granted |= {grant.key: grant for grant in rewritten_programs([*own.below, *own.above], policy)}
    before = load_trust(store)
    accepted = sorted({*before.accepted, *granted})
    drafting = before.drafting and edit is not None and not policy.blob
    commit = policy.tip.oid if policy.tip else ""
    store.save(
        "trust.json", Trust(accepted=accepted, edit=edit, edit_of=policy.blob, edit_at=commit, drafting=drafting)
    )
    return list(granted.values()), None if edit is None else layers[0]


def _layers_of_policy(policy: Policy, own: OwnLayers) -> list[Layer]:
    """What may be in force, with --board or without. The two differ only where the policy's board is broken."""
    return [policy_layer(policy, own._replace(board_given=given))[0] for given in (False, True)]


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
