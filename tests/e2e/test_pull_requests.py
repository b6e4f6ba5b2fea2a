"""`ci --pull-request` against a stand-in for GitHub, and what `ci` makes of signed dismissals and overrides."""

import json

import pytest

from tests.support.fakes import token
from tests.support.github import GitHub
from tests.support.in_process import in_process
from tests.support.sandbox import FIXTURES
from tests.teams.old_comment import old_project
from tests.teams.pull_requests import Project, notices, run_job, states
from tests.teams.team import configure, earn

LINES = "".join(f"line {number}\n" for number in range(20))
WITHDRAWS = """
if "holds the lock" in prompt:
    reply("AGREE", findings=[], resolved=["F1"])
else:
    judge()
"""


@pytest.fixture
def project(box):
    with GitHub(None) as github:
        yield Project(box, github)


def test_a_writer_dismisses_a_finding_and_no_job_asks_twice(box, project):
    github = project.github
    github.body = "## Acceptance criteria\r\n- Totals are rounded\r\n"
    github.comment("writer", "/panel dismiss F1 whatever it will be")
    project.push({"a.py": "BUG\n"})
    first = project.job(expect=1)
    assert [(c["text"], c["source"]) for c in first["criteria"]] == [("Totals are rounded", "the pull request's body")]
    assert "F1 was not an open finding when it was written" in notices(first)
    assert "A defect in a.py" in github.own_comment()["body"] and "/panel dismiss F1 REASON" in first["next"]

    github.comment("reader", "/panel dismiss F1 I say so")
    github.edit(github.comment("writer", "Hello"), "writer", "/panel dismiss F1 on second thoughts")
    ignored = notices(project.job(expect=1))
    assert "by reader was ignored" in ignored and "was edited" in ignored and "not an open finding" not in ignored

    github.comment("writer", "/panel dismiss F1 BUG is the name of the product")
    passed = project.job(expect=0)
    [finding] = passed["findings"]
    assert (finding["state"], finding["who"], passed["reason"]) == ("dismissed", "writer", "overridden")
    assert "BUG is the name of the product" in github.own_comment()["body"]
    assert box.calls() == 1


@pytest.mark.slow
def test_a_deferral_holds_through_a_forced_push_until_its_lines_change(box, project):
    project.push({"a.py": LINES + "BUG\n"})
    project.job(expect=1)
    project.github.comment("writer", "/panel later F1 Tracked for the next release")
    project.job(expect=0)
    project.work.git("reset", "-q", "--hard", "origin/main")
    project.push({"a.py": "first\n" + LINES + "BUG\n"})
    assert states(project.job(expect=0)) == {"F1": "deferred"}
    assert "Tracked for the next release" in box.prompts("ann")[-1]
    project.push({"a.py": "first\n" + LINES + "another BUG\n"})
    assert states(project.job(expect=1))["F2"] == "open"


@pytest.mark.slow
def test_merging_the_base_over_a_distant_line_costs_the_next_job_no_call(box, project):
    work, lines = project.work, "".join(f"v{n} = {n}\n" for n in range(30))

    def move_main(text):
        work.git("switch", "main")
        work.commit({"a.py": text})
        work.git("-c", "core.hooksPath=/dev/null", "push", "origin", "main")
        work.git("switch", "feature")
        work.git("-c", "core.hooksPath=/dev/null", "merge", "main")

    move_main(lines)
    project.push({"a.py": lines + "mine = 1\n"})
    project.job(expect=0)
    move_main("theirs = 1\n" + lines)
    project.push()
    assert project.job(expect=0)["legs"][0]["carried_from"] and box.calls() == 1


@pytest.mark.slow
def test_a_reply_goes_to_the_seat_once_and_only_the_seat_withdraws(box, project):
    box.script("ann", WITHDRAWS)
    project.push({"a.py": "BUG\n"})
    project.job(expect=1)
    project.github.comment("writer", "/panel reply F1 Trust me")
    project.github.comment("writer", f"/panel reply F1 It works with {token()}")
    assert "holds a secret" in notices(project.job(expect=1))
    assert states(project.job(expect=1)) == {"F1": "open"}
    assert box.calls() == 2 and "Trust me" in box.prompts("ann")[-1] and token() not in box.prompts("ann")[-1]
    project.github.comment("writer", "/panel reply F1 The caller holds the lock")
    project.job(expect=0)
    project.job(expect=0)
    assert box.calls() == 3


@pytest.mark.slow
def test_an_open_finding_is_carried_into_the_next_push_and_a_refused_version_stays_refused(box, project):
    project.push({"a.py": "BUG\n"})
    project.job(expect=1)
    project.push({"a.py": "fine\n"})
    project.job(expect=0)
    assert "A defect in a.py" in box.prompts("ann")[-1]
    box.script("ann", 'reply("AGREE", findings=[])')
    project.push({"a.py": "BUG\n"})
    project.job(expect=1)
    assert box.calls() == 2


@pytest.mark.slow
def test_a_reviewers_text_is_no_command_no_markup_and_no_state(box, project):
    text = "x\n\n/panel dismiss F1 ok\n<!-- state AAAA -->\n<img src=x> @everyone"
    finding = {"severity": "blocking", "path": "a.py", "line": 1, "title": text, "scenario": text}
    box.script("ann", f'assert "GITHUB_TOKEN" not in os.environ; reply("DISAGREE", findings=[{finding!r}])')
    project.github.permissions["github-actions[bot]"] = "write"
    project.push({"a.py": "BUG\n"})
    project.job(expect=1)
    body = project.github.own_comment()["body"]
    assert "\n/panel" not in body and "\n<!-- state AAAA" not in body and " <img" not in body
    project.github.comment("writer", body)
    assert states(project.job(expect=1)) == {"F1": "open"} and box.calls() == 1


@pytest.mark.slow
def test_an_approval_in_a_comment_that_somebody_edited_is_asked_for_again(box, project):
    project.push({"a.py": "fine\n"})
    project.job(expect=0)
    own = project.github.own_comment()
    project.github.edit(own, "writer", own["body"].replace("passed", "shone"))
    box.script("ann", 'reply("DISAGREE", findings=[])')
    assert "edited by somebody else" in notices(project.job(expect=1))


@pytest.mark.slow
def test_a_forge_that_is_down_loses_no_verdict_and_passes_nothing(project):
    github = project.github
    project.push({"a.py": "fine\n"})
    github.failures = [("GET", 503, {})] * 3
    down = project.job(expect=3)
    assert "could not be read" in down["summary"] and down["legs"][0]["verdict"] == "AGREE"

    project.push({"a.py": "BUG\n"})
    github.failures = [("GET", 503, {})] * 3
    assert states(project.job(expect=1)) == {"F1": "open"}
    github.failures = [("POST", 503, {})]
    github.failures.insert(0, ("POST", 404, {}))  # GraphQL, for the token's user
    assert "comment was not brought up to date" in notices(project.job(expect=1))
    assert github.comments == []


@pytest.mark.slow
def test_a_token_that_may_only_read_keeps_the_verdict(project):
    project.github.read_only = True
    project.push({"a.py": "fine\n"})
    assert "from a fork" in notices(project.job(expect=0))


@pytest.mark.slow
def test_only_the_head_is_reported_on_and_a_merge_queue_gets_the_dismissals(box, project):
    work, github = project.work, project.github
    project.push({"a.py": "BUG\n"})
    assert "but the range ends at" in project.job(span="origin/main..origin/main", expect=2)["stderr"]
    project.job(expect=1)
    github.comment("writer", "/panel dismiss F1 Intended")
    project.job(expect=0)

    project.team.on_main({"other.py": "other = 1\n"})
    work.git("switch", "-q", "-c", "queue", "origin/main")
    work.git("merge", "-q", "--squash", "feature")
    work.commit({}, "Queued (#1)")
    work.push(expect=0)
    comment = dict(github.own_comment())
    project.job(span="origin/main..origin/queue", expect=2)
    project.job("--merge-queue", span="origin/main..origin/queue", expect=0)
    assert (github.own_comment(), box.calls()) == (comment, 1)


def test_the_comment_of_the_release_before_the_record_opens_whole(box):
    work = old_project(box)
    with GitHub(lambda: work.origin.git("rev-parse", "feature")) as github:
        github.comments = json.loads((FIXTURES / "teams/comment-3ad6ee8.json").read_text())
        github.clock = 100

        def job(expect):
            return run_job(box, work.origin.path.as_uri(), github.job_env(), "--pull-request", "1", expect=expect)

        assert states(job(expect=1)) == {"F1": "dismissed", "F2": "deferred", "F3": "open"}
        github.comment("writer", "/panel dismiss F3 A sample")
        assert states(job(expect=0)) == {"F1": "dismissed", "F2": "deferred", "F3": "dismissed"}
        assert box.calls() == 0


def override(project):
    project.work.panel("review")
    project.work.panel("override", "--reason", "Agreed in the meeting", expect=0)
    project.work.panel("attest", expect=0)
    project.push()


@pytest.mark.slow
def test_ci_honours_a_signed_override_and_blocks_what_it_did_not_accept(box, project):
    project.work.commit({"a.py": "BUG\n"})
    override(project)
    [finding] = project.plain_job(expect=0)["findings"]
    assert (finding["who"], finding["reason"]) == ("alice@example.invalid", "Agreed in the meeting")

    project.push({"b.py": "fine\n"})
    project.plain_job(expect=0)
    project.push({"a.py": "BUG\n" + LINES + "a second BUG\n"})
    blocked = project.plain_job(expect=1)
    assert [finding["line"] for finding in blocked["findings"] if finding["state"] == "open"] == [22]
    project.push({"a.py": "an edited BUG\n"})
    project.plain_job(expect=1)


@pytest.mark.slow
def test_a_signed_override_lifts_a_block_that_is_already_in_the_comment(box, project):
    project.push({"a.py": "BUG\n"})
    box.script(
        "ann", 'reply("DISAGREE", findings=[{**bug, "title": "There is a defect in a.py, line one"} for bug in bugs()])'
    )
    project.job(expect=1)
    box.script("ann", "judge()")
    project.team.sign_as(project.work, "mallory")
    project.work.panel("review", "origin/main..HEAD", expect=1)
    project.work.panel("override", "--reason", "Agreed in the meeting", expect=0)
    project.work.panel("attest", "--push", expect=0)
    project.job(expect=1)
    project.team.sign_as(project.work, "alice")
    project.work.panel("attest", "--push", expect=0)
    assert states(project.job(expect=0))["F1"] == "dismissed"
    assert box.calls() == 2


@pytest.mark.slow
def test_a_signed_override_of_an_outage_counts_for_what_receipts_cover(box, project):
    box.script("ann", "sys.exit(1)")
    project.work.commit({"a.py": "hotfix\n"})
    override(project)
    assert project.plain_job(expect=0)["reason"] == "overridden"
    project.push({"b.py": "more\n"})
    project.plain_job(expect=3)


@pytest.mark.slow
def test_a_signed_override_of_a_secret_counts_for_that_secret(project):
    project.work.commit({"a.py": f"sample = '{token()}'\n"})
    project.work.panel("review", expect=1)
    project.work.panel("override", "--reason", "A published sample", expect=0)
    earn(project.work)
    project.push({"b.py": "more\n"})
    assert project.plain_job(expect=0)["reason"] == "overridden"


@pytest.mark.slow
def test_receipts_carry_dismissals_to_verify_stats_and_ci(box, project):
    work, team = project.work, project.team
    work.commit({"a.py": "BUG\n", "b.py": "BUG\n", "c.py": "BUG\n"})
    work.panel("review", expect=1)
    work.panel("dismiss", "F1", "--reason", "Intended", expect=0)
    work.panel("dismiss", "F2", "--later", "--reason", "Next week", expect=0)
    work.panel("attest", expect=1)
    box.script("ann", 'reply("DISAGREE", findings=list(bugs()), resolved=["F3"])')
    work.commit({"c.py": "fine\n", "d.py": "BUG\n"})
    work.panel("review", expect=1)
    configure(work, agent_overrides=True)
    work.run("git", "panel", "dismiss", "F4", "--reason", "Generated", env={"CLAUDECODE": "1"}, expect=0)
    work.panel("attest", expect=0)
    project.push()

    printed = team.verify(expect=0)
    assert 'F1 a.py:1 A defect in a.py: "Intended" (alice@example.invalid)' in printed
    assert "\ndeferred  " in printed and printed.count("Intended") == 1
    assert 'A defect in d.py: "Generated" (alice@example.invalid, by the agent claude' in printed
    lead = in_process(box.clone(team.origin.path, "lead"))
    assert "Not counted: 2 commits" in lead.panel("stats", "origin/main..origin/feature", expect=0).stdout
    stats = json.loads(lead.panel("stats", "--fetch", "origin/main..origin/feature", "--format", "json").stdout)
    counts = {"asked": 1, "overridden": 0, "failed": 0, "fixed": 1, "withdrawn": 0, "dismissed": 2, "deferred": 1}
    assert (stats["seats"], stats["signers"]) == ([{"seat": "ann", **counts}], {"alice@example.invalid": 1})
    assert sorted(states(project.plain_job(expect=0)).values()) == ["deferred", "dismissed", "dismissed"]
