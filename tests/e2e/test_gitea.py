"""A team's way through a real Gitea: receipts, a pull request, its comment and commands, and a squash merge."""

import itertools
import os
import pty
import subprocess

import pytest

from tests.support.gitea import PASSWORD, running_gitea
from tests.support.in_process import in_process
from tests.support.sandbox import toml_file, wait_for
from tests.teams.pull_requests import notices, run_job, run_sample, states, team_and_ci
from tests.teams.team import Team, receipts

pytestmark = pytest.mark.slow

NUMBERS = itertools.count()
SCOPES = ("write:issue", "read:repository", "read:user")
LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as server:
        for name in ("owner", "bot", "writer", "reader", "stranger", "member"):
            server.add_user(name)
        yield server


class Hosted:
    """A repository on the server. The job's user, `bot`, may write to it and is no administrator."""

    def __init__(self, box, gitea, organization=None, private=True, **policy):
        self.box, self.gitea = box, gitea
        name = f"shop{next(NUMBERS)}"
        self.name = f"{organization or 'owner'}/{name}"
        self.path = f"/repos/{self.name}"
        creating = f"/orgs/{organization}/repos" if organization else "/user/repos"
        gitea.call("owner", "POST", creating, name=name, private=private)
        for user, permission in {"bot": "write", "writer": "write", "reader": "read"}.items():
            gitea.call("owner", "PUT", f"{self.path}/collaborators/{user}", permission=permission)
        self.token = gitea.token("bot", *SCOPES)
        self.team = Team(box, {"shared.txt": LINES}, boards=Team.boards(box.seat("ann")), **policy)
        self.work = self.team.work
        self.work.git("remote", "set-url", "origin", gitea.git_url("writer", self.name))
        self.work.push("origin", "main", expect=0)

    def open_pull_request(self, body=""):
        branch = f"{self.gitea.api_url}{self.path}/branches/feature"
        wait_for(lambda: self.gitea.client.get(branch, headers={"Authorization": f"token {self.token}"}).is_success)
        self.gitea.call("writer", "POST", f"{self.path}/pulls", head="feature", base="main", title="Totals", body=body)

    def job(self, expect):
        env = {"GITHUB_API_URL": self.gitea.api_url, "GITHUB_REPOSITORY": self.name, "GITHUB_TOKEN": self.token}
        return run_job(self.box, self.gitea.git_url("bot", self.name), env, "--pull-request", "1", expect=expect)

    def say(self, user, body):
        self.gitea.call(user, "POST", f"{self.path}/issues/1/comments", body=body)

    def own_comment(self):
        comments = self.gitea.call("owner", "GET", f"{self.path}/issues/1/comments")
        [own] = [comment for comment in comments if comment["user"]["login"] == "bot"]
        return own

    def squash_merge(self):
        """Gitea takes a moment to work out that it can."""
        url, headers = f"{self.gitea.api_url}{self.path}/pulls/1/merge", {"Authorization": f"token {self._owner()}"}
        options = {"Do": "squash", "delete_branch_after_merge": True}
        wait_for(lambda: self.gitea.client.post(url, json=options, headers=headers).is_success)

    def _owner(self):
        return self.gitea.token("owner", "write:repository")


def test_a_pull_request_is_blocked_answered_and_passed_with_one_comment(box, gitea):
    hosted = Hosted(box, gitea, private=False)
    hosted.work.commit({"a.py": LINES + "BUG\n"})
    hosted.work.push(expect=0)
    hosted.open_pull_request("## Acceptance criteria\r\n\r\n- [ ] Totals are rounded\r\n")
    assert [criterion["text"] for criterion in hosted.job(expect=1)["criteria"]] == ["Totals are rounded"]
    first = hosted.own_comment()
    assert "A defect in a.py" in first["body"]

    for user in ("stranger", "reader"):
        hosted.say(user, "/panel dismiss F1 I say so")
    ignored = notices(hosted.job(expect=1))
    assert "by stranger was ignored" in ignored and "by reader was ignored" in ignored
    hosted.say("writer", "/panel dismiss F1 BUG is the name of the product")
    assert states(hosted.job(expect=0)) == {"F1": "dismissed"}
    hosted.job(expect=0)
    assert box.calls() == 1
    assert hosted.own_comment()["id"] == first["id"] and "name of the product" in hosted.own_comment()["body"]

    hosted.work.git("reset", "-q", "--hard", "origin/main")
    hosted.work.commit({"a.py": "first\n" + LINES + "BUG\n"})
    hosted.work.push("-f", "origin", "HEAD", expect=0)
    assert states(hosted.job(expect=0)) == {"F1": "dismissed"}


@pytest.mark.parametrize("new_token_for_each_job", [False, True])
def test_the_comment_is_trusted_until_somebody_else_edits_it(box, gitea, new_token_for_each_job):
    hosted = Hosted(box, gitea)
    hosted.work.commit({"a.py": "fine\n"})
    hosted.work.push(expect=0)
    hosted.open_pull_request()

    def job():
        if new_token_for_each_job:
            hosted.token = gitea.token("bot", *SCOPES)
        return hosted.job(expect=0)

    for _ in range(3):
        job()
    assert box.calls() == 1
    own = hosted.own_comment()
    gitea.call("writer", "PATCH", f"{hosted.path}/issues/comments/{own['id']}", body=own["body"].replace("passed", "x"))
    assert "edited by somebody else" in notices(job())
    job()
    assert box.calls() == 2 and "passed" in hosted.own_comment()["body"]


def test_a_team_that_only_reads_may_not_dismiss_and_one_that_writes_may(box, gitea):
    gitea.call("owner", "POST", "/orgs", username="acme")
    hosted = Hosted(box, gitea, organization="acme")
    for name, permission, users in [("readers", "read", ["stranger"]), ("writers", "write", ["member", "bot"])]:
        rights = {"permission": permission, "includes_all_repositories": True, "units": ["repo.code", "repo.pulls"]}
        team = gitea.call("owner", "POST", "/orgs/acme/teams", name=name, **rights)
        for user in users:
            gitea.call("owner", "PUT", f"/teams/{team['id']}/members/{user}")
    hosted.token = gitea.token("bot", *SCOPES, "read:organization")
    hosted.work.commit({"a.py": "BUG\n"})
    hosted.work.push(expect=0)
    hosted.open_pull_request()
    hosted.job(expect=1)
    hosted.say("stranger", "/panel dismiss F1 I say so")
    hosted.job(expect=1)
    hosted.say("member", "/panel later F1 Next week")
    assert states(hosted.job(expect=0)) == {"F1": "deferred"}


@pytest.mark.parametrize("main_moves_in", ["other.txt", "shared.txt"])
def test_receipts_travel_with_the_pushes_and_cover_the_squash_on_main(box, gitea, main_moves_in):
    hosted = Hosted(box, gitea, attest=True)
    work = hosted.work
    work.panel("install", expect=0)
    for files in ({"shared.txt": LINES.replace("line 1\n", "mine\n")}, {"a.py": "one = 1\n"}):
        work.commit(files)
        assert "1 receipt signed and sent" in work.push(expect=0).stderr
    hosted.team.on_main({main_moves_in: LINES.replace("line 18\n", "theirs\n")})
    hosted.open_pull_request()
    hosted.squash_merge()

    fresh = in_process(box.clone(gitea.git_url("reader", hosted.name), "fresh"))
    assert "Totals (#1): no receipt" in fresh.panel("verify", "HEAD~1..HEAD", expect=1).stdout
    assert "1 commit covered by 2 receipts" in fresh.panel("verify", "--fetch", "HEAD~1..HEAD", expect=0).stdout
    assert len(receipts(fresh)) == 2


class Shop:
    """An empty repository with one required check. A job reports its status as a runner would."""

    def __init__(self, box, gitea):
        self.box, self.gitea = box, gitea
        self.name, self.path = "owner/journey", "/repos/owner/journey"
        gitea.call("owner", "POST", "/user/repos", name="journey")
        for user in ("bot", "writer", "member", "renovate"):
            gitea.call("owner", "PUT", f"{self.path}/collaborators/{user}", permission="write")
        self.token = gitea.token("bot", "write:issue", "write:repository", "read:user")
        self.job_key = box.root / "job.key"

    def clone(self, user):
        home = self.box.root / f"home-{user}"
        home.mkdir()
        (home / ".gitconfig").write_text((self.box.home / ".gitconfig").read_text())
        repo = self.box.clone(self.gitea.git_url(user, self.name), user)
        repo.git("config", "user.email", f"{user}@example.invalid")
        repo.user, repo.home = user, home
        return repo

    def propose(self, repo, branch, files):
        repo.git("fetch", "-q")
        repo.git("switch", "-q", "-c", branch, "origin/main")
        repo.commit(files, branch)
        return repo.push()

    def open(self, repo, branch):
        url = f"{self.gitea.api_url}{self.path}/branches/{branch}"
        wait_for(lambda: self.gitea.client.get(url).is_success)
        return self.gitea.call(repo.user, "POST", f"{self.path}/pulls", head=branch, base="main", title=branch)

    def check(self, pull, expect):
        env = {"GITHUB_API_URL": self.gitea.api_url, "GITHUB_REPOSITORY": self.name, "GITHUB_TOKEN": self.token}
        env |= {"GITHUB_BASE_REF": "main", "NUMBER": str(pull["number"]), "PANEL_SIGNING_KEY": self.job_key.read_text()}
        url = self.gitea.git_url("bot", self.name).replace(PASSWORD, self.token)
        decision = run_sample(self.box, url, "gitea", env, pull["head"]["ref"], expect=expect)
        state = "failure" if expect else "success"
        self.gitea.call("bot", "POST", f"{self.path}/statuses/{pull['head']['sha']}", context="panel", state=state)
        return decision

    def say(self, user, pull, body):
        self.gitea.call(user, "POST", f"{self.path}/issues/{pull['number']}/comments", body=body)

    def try_to_merge(self, pull, how):
        url = f"{self.gitea.api_url}{self.path}/pulls/{pull['number']}/merge"
        return self.gitea.client.post(
            url, json={"Do": how, "delete_branch_after_merge": True}, auth=("writer", PASSWORD)
        )

    def merge(self, pull, how):
        wait_for(lambda: self.try_to_merge(pull, how).is_success)


def install_at_a_terminal(repo):
    """Answer yes to all that it offers."""
    controller, terminal = pty.openpty()
    os.write(controller, b"y\n" * 5)
    env = {**repo.box.env, "HOME": str(repo.home)}
    done = subprocess.run(["git", "panel", "install"], cwd=repo.path, env=env, stdin=terminal, stdout=terminal)
    said = os.read(controller, 100_000).decode()
    for end in (controller, terminal):
        os.close(end)
    assert done.returncode == 0, said


def test_a_lead_a_member_a_joiner_and_a_bot_get_from_an_empty_repository_to_a_release_that_verifies(box, gitea):
    box.need("ssh-keygen")
    gitea.add_user("renovate")
    shop = Shop(box, gitea)
    lead = shop.clone("owner")
    policy = {"attest": True, "second_person": True, "board": "team", "boards": team_and_ci(box)}
    lead.write({".panel.toml": toml_file(policy), "shared.txt": LINES})
    install_at_a_terminal(lead)
    box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", shop.job_key, expect=0)
    with (lead.path / ".panel-signers").open("a") as signers:
        signers.write(f"ci {shop.job_key.with_suffix('.key.pub').read_text()}")
    lead.commit({}, "Start")
    lead.git("tag", "v0")
    lead.push("origin", "HEAD:main", "v0", expect=0)
    required = {"enable_status_check": True, "status_check_contexts": ["panel"]}
    gitea.call("owner", "POST", f"{shop.path}/branch_protections", rule_name="main", **required)

    def join(user):
        repo = shop.clone(user)
        install_at_a_terminal(repo)
        assert "will not count it" in shop.propose(repo, f"key-of-{user}", {}).stderr
        pull = shop.open(repo, f"key-of-{user}")
        shop.check(pull, expect=0)
        shop.merge(pull, "merge")
        return repo

    member = join("member")
    assert shop.propose(member, "totals", {"shared.txt": LINES.replace("line 1\n", "BUG\n")}).returncode == 1
    member.panel("dismiss", "F1", "--reason", "The name of the product", expect=0)
    member.push(expect=0)
    totals, calls = shop.open(member, "totals"), box.calls()
    assert shop.check(totals, expect=1)["reason"] == "second_person"
    shop.say("member", totals, "/panel confirm")
    shop.check(totals, expect=1)
    wait_for(lambda: "status checks" in shop.try_to_merge(totals, "rebase").text)
    shop.say("owner", totals, "/panel confirm")
    shop.check(totals, expect=0)
    assert box.calls() == calls

    joiner = join("writer")
    assert shop.propose(joiner, "footer", {"shared.txt": LINES.replace("line 18\n", "footer\n")}).returncode == 0
    footer = shop.open(joiner, "footer")
    assert "signed by writer@example.invalid" in shop.check(footer, expect=0)["summary"]
    shop.merge(footer, "squash")
    shop.merge(totals, "rebase")

    bot = shop.clone("renovate")
    shop.propose(bot, "bump", {"requirements.txt": "click==9\n"})
    bump = shop.open(bot, "bump")
    shop.check(bump, expect=0)
    shop.merge(bump, "squash")

    printed = in_process(shop.clone("reader")).panel("verify", "--fetch", "v0..origin/main", expect=0).stdout
    assert printed.count("The name of the product") == 1 and "member@example.invalid" in printed
    assert "confirmed by owner" in printed
