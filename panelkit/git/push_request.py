"""The arguments of `git push`, fixed to the commits that they mean now, so that the push can be made later.

Git itself works out what they mean, in a dry run to a stand-in that has the remote's branches as last fetched.
"""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from panelkit.git.branches import push_remote, remote_named, write_branch_setting
from panelkit.git.changes import local_branch
from panelkit.git.pushes import Update
from panelkit.git.repo import HEADS, Repo
from panelkit.git.runner import temporary_folder
from panelkit.git.scratch import lay_out
from panelkit.model.change import decode
from panelkit.model.errors import UsageError

# In the notation of `git rev-parse --parseopt`. The first kind is spent on choosing the refs and how they move.
SPENT = ("all", "branches", "mirror", "tags", "follow-tags", "prune", "d,delete", "u,set-upstream", "f,force")
PASSED_ON = (
    *("force-with-lease?", "force-if-includes", "atomic", "o,push-option=", "signed?", "recurse-submodules="),
    *("receive-pack=", "exec=", "thin", "4,ipv4", "6,ipv6", "q,quiet", "v,verbose", "progress"),
)
DRY_RUN = (
    *("--dry-run", "--porcelain", "--no-verify", "--no-quiet", "--no-atomic", "--no-recurse-submodules"),
    *("--no-signed", "--no-push-option", "--receive-pack=git-receive-pack"),
)
PLANNED = re.compile(r"^([ +*=!-])\t(.*):(refs/\S+)\t", re.M)  # a line of `git push --porcelain`
TAGS = "refs/tags/"


class PushRequest(NamedTuple):
    destination: str  # a remote or a URL
    options: list[str]
    updates: list[Update]
    forced: set[str]  # the refs that may lose commits
    upstreams: set[str]  # the refs that their branches are to track

    def arguments(self, repo: Repo) -> list[str]:
        """Those of git. A ref that has moved since the request is not forced: its author has not seen that."""
        tips, refspecs = _last_fetched(repo, self.destination), []
        for update in self.updates:
            is_forced = update.ref in self.forced and tips.get(update.ref) == update.old
            refspecs.append(f"{'+' if is_forced else ''}{update.new or ''}:{update.ref}")
        no_mirror = ["-c", f"remote.{self.destination}.mirror=false"] if self.destination in repo.remotes else []
        return [*no_mirror, "push", "--no-follow-tags", *self.options, "--", self.destination, *refspecs]

    def address(self, repo: Repo) -> str:
        """What to ask about the receiver, which need not be where the remote is fetched from."""
        return repo.config(f"remote.{self.destination}.pushurl") or self.destination

    def without_known_tags(self, repo: Repo) -> "PushRequest":
        """Less the tags that the remote has. No ref of this clone tells which those are."""
        if not any(update.ref.startswith(TAGS) for update in self.updates):
            return self
        listing = os.fsdecode(repo.call("ls-remote", "--tags", "--", self.address(repo)).stdout).splitlines()
        unknown = [update for update in self.updates if f"{update.new}\t{update.ref}" not in listing]
        return self._replace(updates=unknown or self.updates[-1:])  # git needs a ref, or it chooses some itself

    def set_upstreams(self, repo: Repo) -> None:
        """Git does that only where it is given a branch's name."""
        for update in self.updates:
            if update.ref in self.upstreams and (branch := local_branch(repo, update.source)):
                write_branch_setting(repo, branch, "remote", self.destination)
                write_branch_setting(repo, branch, "merge", update.ref)


def read_request(repo: Repo, args: Sequence[str]) -> PushRequest:
    options, words = _parse(repo, args)
    destination = words[0] if words else push_remote(repo, repo.branch)
    if destination is None:
        raise UsageError("there is no remote to push to", "Add one with `git remote add origin URL`, or name one.")
    if destination not in repo.remotes and ":" not in destination and not os.path.exists(destination):
        raise UsageError(f"there is no remote called {destination}", "`git remote` lists them.")
    if destination not in repo.remotes and os.path.exists(destination):
        destination = os.path.abspath(destination)  # git runs in the work tree's root from here on

    tips = _last_fetched(repo, destination)
    plan = _dry_run(repo, destination, tips, options, words[1:])
    spent = {name.rpartition(",")[2] for name in SPENT}
    kept = [option for option in options if option.removeprefix("--").removeprefix("no-") not in spent]
    request = PushRequest(destination, [each for each in kept if each != "--force-with-lease"], [], set(), set())
    has_lease = any(option.startswith("--force-with-lease") for option in options)
    for flag, source, ref in PLANNED.findall(plan):
        if branch := local_branch(repo, source):
            source = HEADS + branch  # HEAD may be another one by the time of the push
        new = repo.objects.require(source).oid if source not in ("", "(delete)") else None
        request.updates.append(Update(source or "(delete)", new, ref, tips.get(ref)))
        if "--force" in options or (flag == "+" and not has_lease):
            request.forced.add(ref)
        elif "--force-with-lease" in options and flag != "!":
            request.options.append(f"--force-with-lease={ref}:{tips.get(ref, '')}")
        if f"Would set upstream of '{branch}' " in plan:
            request.upstreams.add(ref)
    return request


def _parse(repo: Repo, args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options, each as one word in its long form, and the other words."""
    known = "git push\n--\n" + "".join(f"{option} -\n" for option in (*SPENT, *PASSED_ON))
    done = repo.call("rev-parse", "--parseopt", "--stuck-long", "--", *args, input=known.encode())
    if done.returncode:
        problem = decode(done.stderr).partition("\n")[0].removeprefix("error: ")
        raise UsageError(problem, "It takes the arguments of `git push`, less --dry-run, --no-verify and --repo.")
    words = shlex.split(os.fsdecode(done.stdout))[2:]  # after "set --"
    end = words.index("--")
    return words[:end], words[end + 1 :]


def _last_fetched(repo: Repo, destination: str) -> dict[str, str]:
    remote = remote_named(repo, destination)
    return {HEADS + name: oid for name, oid in repo.branches(remote).items()} if remote else {}


def _dry_run(
    repo: Repo, destination: str, tips: dict[str, str], options: Sequence[str], refspecs: Sequence[str]
) -> str:
    urls = [*repo.config_all(f"remote.{destination}.url"), *repo.config_all(f"remote.{destination}.pushurl")]
    with temporary_folder() as folder:
        stand_in = Path(folder, "remote.git")
        lay_out(stand_in, repo, "bare = true\n")
        (stand_in / "packed-refs").write_bytes(os.fsencode("".join(f"{oid} {ref}\n" for ref, oid in tips.items())))
        settings = ["-c", "protocol.file.allow=always", "-c", "push.pushOption="]
        for url in urls or [destination]:
            settings += ["-c", f"url.{stand_in}.insteadOf={url}", "-c", f"url.{stand_in}.pushInsteadOf={url}"]
        done = repo.using(LC_ALL="C").call(*settings, "push", *options, *DRY_RUN, "--", destination, *refspecs)
        said = decode(done.stderr).replace(str(stand_in), destination).strip()
    plan = os.fsdecode(done.stdout)
    if done.returncode and not PLANNED.search(plan):
        said = re.sub(r"^(fatal|error): ", "", said).replace("git push ", "git panel push ")
        raise UsageError(said, "Nothing was reviewed or pushed.")
    return plan
