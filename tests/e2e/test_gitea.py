"""A team's way through a real Gitea: receipts, a pull request, its comment and commands, and a squash merge."""

import itertools

import pytest

from tests.support.gitea import running_gitea
from tests.support.in_process import in_process
from tests.support.sandbox import wait_for
from tests.teams.pull_requests import notices, run_job, states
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
