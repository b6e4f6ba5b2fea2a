"""The arguments of `git push`, fixed to what they mean now, so that the push can be made minutes later.

Git itself works out what they mean, in a dry run to a stand-in for the remote. Every force becomes a lease, so that
nothing is overwritten that reaches the remote in the meantime.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from panelkit.git.branches import push_remote, remote_named, write_branch_setting
from panelkit.git.changes import local_branch
from panelkit.git.pushes import Update
from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import GitError, temporary_folder
from panelkit.git.scratch import lay_out
from panelkit.model.change import decode
from panelkit.model.errors import UsageError

# In the notation of `git rev-parse --parseopt`. The first kind is spent on choosing the refs and how they move.
SPENT = (
    *("all", "branches", "mirror", "tags", "follow-tags", "prune", "d,delete", "u,set-upstream"),
    *("f,force", "force-with-lease?", "force-if-includes"),
)
PASSED_ON = (
    *("atomic", "o,push-option=", "signed?", "recurse-submodules=", "receive-pack=", "exec=", "thin"),
    *("4,ipv4", "6,ipv6", "q,quiet", "v,verbose", "progress"),
)
DRY_RUN = (
    *("--dry-run", "--porcelain", "--no-verify", "--no-quiet", "--no-atomic", "--no-recurse-submodules"),
    *("--no-follow-tags", "--no-signed", "--no-push-option", "--receive-pack=git-receive-pack"),
)
PLANNED = re.compile(r"^([ +*=!-])\t(.*):(refs/\S+)\t", re.M)  # a line of `git push --porcelain`
FORCED, DELETED, REJECTED = "+", "-", "!"
TAGS = "refs/tags/"


@dataclass
class PushRequest:
    repo: Repo
    destination: str  # a remote or a URL
    options: list[str]
    updates: list[Update] = field(default_factory=list)
    leases: dict[str, str] = field(default_factory=dict)  # by ref, what the user expects there; "" for nothing
    forced: set[str] = field(default_factory=set)  # the refs that may lose what they have when the remote is asked
    followed: set[str] = field(default_factory=set)  # the tags that go only if the remote lacks them
    upstreams: dict[str, str] = field(default_factory=dict)  # by ref, the branch that is to track it

    def ask_remote(self) -> None:
        """Put the remote's own word in place of what was last fetched, and drop the tags that need not go."""
        address = self.repo.config(f"remote.{self.destination}.pushurl") or self.destination
        done = self.repo.call("ls-remote", "--", address, *(update.ref for update in self.updates))
        if done.returncode:
            raise GitError(decode(done.stderr).strip(), "Nothing was pushed.")
        tips = {ref: oid for oid, ref in re.findall(r"^(\w+)\t(.+)$", os.fsdecode(done.stdout), re.M)}
        updates = []
        for update in self.updates:
            old = tips.get(update.ref)
            is_known_tag = update.ref.startswith(TAGS) and old and (old == update.new or update.ref in self.followed)
            if not is_known_tag:
                updates.append(update._replace(old=old))
        self.updates = updates or self.updates[:1]  # git needs a ref, or it chooses some itself

    def git_arguments(self) -> list[str]:
        options, refspecs = ["--no-follow-tags", *self.options], []
        for update in self.updates:
            refspecs.append(f"{update.new or ''}:{update.ref}")
            if update.ref in self.leases or update.ref in self.forced:
                options.append(f"--force-with-lease={update.ref}:{self.leases.get(update.ref, update.old or '')}")
        no_mirror = ["-c", f"remote.{self.destination}.mirror=false"] if self.destination in self.repo.remotes else []
        return [*no_mirror, "push", *options, "--", self.destination, *refspecs]

    def set_upstreams(self) -> None:
        """Git does that only where it is given a branch's name."""
        for update in self.updates:
            if branch := self.upstreams.get(update.ref):
                write_branch_setting(self.repo, branch, "remote", self.destination)
                write_branch_setting(self.repo, branch, "merge", update.ref)


def read_request(repo: Repo, args: Sequence[str]) -> PushRequest:
    """The remote is not asked."""
    options, words = _parse(repo, args)
    destination = words[0] if words else _default_destination(repo)
    if destination not in repo.remotes and ":" not in destination and not (repo.cwd / destination).exists():
        raise UsageError(f"there is no remote called {destination}", "`git remote` lists them.")
    spent = {name.rpartition(",")[2].rstrip("?") for name in SPENT}
    passed_on = [option for option in options if _name(option).removeprefix("no-") not in spent]
    request = PushRequest(repo, destination, passed_on)

    fetched = {}
    if remote := remote_named(repo, destination):
        fetched = {HEADS + name: oid for name, oid in repo.branches(remote).items()}
    plan = _dry_run(repo, destination, fetched, options, words[1:])
    for flag, source, ref in PLANNED.findall(plan):
        if branch := local_branch(repo, source):
            source = HEADS + branch  # HEAD may be another one by the time of the push
        if branch and ref.startswith(TAGS) and "tags/" not in " ".join(words[1:]):
            raise UsageError(
                f"{ref.removeprefix(TAGS)} may be a tag or a branch there", "Write its name from refs/ on."
            )
        new = None if source in ("", "(delete)") else repo.objects.require(source).oid
        update = Update(source or "(delete)", new, ref, fetched.get(ref))
        request.updates.append(update)
        if (lease := _lease_on(repo, update, options, is_rejected=flag == REJECTED)) is not None:
            request.leases[ref] = lease
        if "--force" in options or flag in (FORCED, DELETED):
            request.forced.add(ref)
        if branch and f"Would set upstream of '{branch}' " in plan:
            request.upstreams[ref] = branch
    follows_tags = repo.maybe("config", "--type=bool", "push.followTags") == "true"
    if "--follow-tags" in options or (follows_tags and "--no-follow-tags" not in options):
        _add_followed_tags(request)
    return request


def _parse(repo: Repo, args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options, less those that a later one takes back, and the other words."""
    known = "git push\n--\n" + "".join(f"{option} -\n" for option in (*SPENT, *PASSED_ON))
    done = repo.call("rev-parse", "--parseopt", "--stuck-long", "--", *args, input=known.encode())
    if done.returncode:
        problem = decode(done.stderr).partition("\n")[0].removeprefix("error: ")
        raise UsageError(problem, "It takes the arguments of `git push`, less --dry-run, --no-verify and --repo.")
    words = shlex.split(os.fsdecode(done.stdout))[2:]  # after "set --"
    end = words.index("--")
    options: list[str] = []
    for word in words[:end]:
        options = [earlier for earlier in options if word != f"--no-{_name(earlier)}"]
        options.append(word)
    return options, words[end + 1 :]


def _name(option: str) -> str:
    return option.removeprefix("--").partition("=")[0]


def _default_destination(repo: Repo) -> str:
    """A branch may name a URL, as that of a pull request from a fork does."""
    for key in (f"branch.{repo.branch}.pushRemote", "remote.pushDefault", f"branch.{repo.branch}.remote"):
        if named := repo.config(key):
            return named
    if remote := push_remote(repo, repo.branch):
        return remote
    raise UsageError("there is no remote to push to", "Add one with `git remote add origin URL`, or name one.")


def _dry_run(repo: Repo, destination: str, branches: dict[str, str], options: list[str], refspecs: list[str]) -> str:
    """The stand-in has another object under the name of each of our tags, so the plan tells which are forced."""
    tags = repo.text("for-each-ref", "--format=%(refname)", TAGS).split()
    refs = branches | dict.fromkeys(tags, repo.tree(None))
    urls = [*repo.config_all(f"remote.{destination}.url"), *repo.config_all(f"remote.{destination}.pushurl")]
    with temporary_folder() as folder:
        stand_in = Path(folder, "remote.git")
        lay_out(stand_in, repo, "bare = true\n")
        (stand_in / "packed-refs").write_bytes(os.fsencode("".join(f"{oid} {ref}\n" for ref, oid in refs.items())))
        command = ["-c", "protocol.file.allow=always", "-c", "push.pushOption="]
        for url in urls or [destination]:
            command += ["-c", f"url.{stand_in}.insteadOf={url}", "-c", f"url.{stand_in}.pushInsteadOf={url}"]
        command += ["push", *options, *DRY_RUN, "--", destination, *refspecs]
        done = repo.using(LC_ALL="C").call(*command)
        said = decode(done.stderr).replace(str(stand_in), destination).strip()
    plan = os.fsdecode(done.stdout)
    if done.returncode and not PLANNED.search(plan):
        said = re.sub(r"^(fatal|error): ", "", said).replace("git push ", "git panel push ")
        raise UsageError(said, "Nothing was reviewed or pushed.")
    return plan


def _lease_on(repo: Repo, update: Update, options: Sequence[str], *, is_rejected: bool) -> str | None:
    """What --force-with-lease expects of this ref now. By the time of the push, a fetch may have moved any name."""
    lease, names = None, ("", update.ref, update.name, update.ref.removeprefix(TAGS))
    for option in options:
        name, has_value, value = option.partition("=")[2].partition(":")
        if _name(option) != "force-with-lease" or name not in names:
            continue
        if has_value:
            return value and repo.text("rev-parse", "--verify", "--end-of-options", value)
        if not is_rejected:
            lease = update.old or ""
    return lease


def _add_followed_tags(request: PushRequest) -> None:
    """The annotated tags under the pushed commits."""
    repo, named, under = request.repo, set(), []
    for update in request.updates:
        named.add(update.ref)
        if update.new and (commit := repo.resolve(update.new)):
            under.append(f"--merged={commit}")
    if not under:
        return
    listing = repo.text("for-each-ref", "--format=%(objecttype) %(objectname) %(refname)", *under, TAGS)
    for oid, ref in re.findall(r"^tag (\w+) (.+)$", listing, re.M):
        if ref not in named:
            request.updates.append(Update(ref, oid, ref, None))
            request.followed.add(ref)
