"""`ci --receipts`, the one required check, against a stand-in for GitHub and with GitLab's variables."""

from dataclasses import replace

import pytest

from tests.support.fakes import token
from tests.support.github import PAGE, GitHub
from tests.support.in_process import in_process
from tests.support.model_server import ModelServer, agree
from tests.support.sandbox import toml_file
from tests.teams.pull_requests import Project, notices, run_sample, states
from tests.teams.team import RECEIPTS, Team, configure, earn, receipts, said

AGENT = {"CLAUDECODE": "1"}


@pytest.fixture
def start(box):
    with GitHub(None) as github:
        yield lambda **policy: Project(box, github, **policy)


def check(project, *flags, **options):
    return project.job("--receipts", *flags, **options)


def visible(project):
    """The comment as far as its first fold."""
    return project.github.own_comment()["body"].partition("<details>")[0]


def waive(project, *verb):
    """The author meets a finding at home, settles it, and signs."""
    project.work.commit({"a.py": "BUG\n"})
    project.work.panel("review", expect=1)
    project.work.panel(*verb, "--reason", "A sample", expect=0)
    project.work.panel("attest", expect=0)
    project.push()


@pytest.mark.slow
def test_receipts_pass_with_no_call_and_only_the_rest_is_read(box, start):
    project = start()
    project.github.body = "## Acceptance criteria\n- Totals are rounded\n"
    waive(project, "dismiss", "F1")
    assert "1 commit covered by 1 receipt" in check(project, expect=0)["summary"] and box.calls() == 1
    assert "**dismissed** F1 a.py:1 A defect in a.py" in visible(project) and "alice@example" in visible(project)

    project.push({"b c.md": "BUG\n"})
    blocked = check(project, expect=1)
    assert [file["path"] for file in blocked["change"]["files"]] == ["b c.md"]
    assert f"]({PAGE}/blob/{project.github.head()}/b%20c.md?plain=1#L1)" in visible(project)
    assert "A sample" in visible(project) and "/panel" not in visible(project) and "DISAGREE" not in visible(project)


@pytest.mark.slow
def test_a_receipt_does_not_outweigh_a_finding_in_the_comment(box, start):
    project = start()
    project.push({"a.py": "BUG\n"})
    check(project, expect=1)
    box.script("ann", 'reply("AGREE", findings=[])')
    earn(project.work, "origin/main..HEAD")
    project.push()
    assert states(check(project, expect=1)) == {"F1": "open"}


@pytest.mark.slow
def test_a_key_that_was_removed_since_the_event_counts_no_more(box, start):
    project = start()
    base = project.work.git("rev-parse", "origin/main")
    waive(project, "dismiss", "F1")
    check(project, span=f"{base}..HEAD", expect=0)
    project.team.on_main({".panel-signers": project.team.key("carol")})
    blocked = check(project, span=f"{base}..HEAD", expect=1)
    assert "which .panel-signers on origin/main does not list" in notices(blocked)


@pytest.mark.slow
def test_without_keys_it_says_what_is_missing_and_a_bump_of_a_lock_file_needs_none(box, start):
    project = start()
    seat = {"harness": "openai", "model": "gpt-test", "url": "http://127.0.0.1:9/v1", "auth": "api_key"}
    project.team.on_main({".panel.toml": toml_file({"board": "ci", "boards": {"ci": {"seats": [seat]}}})})
    project.push({"uv.lock": "pinned\n"})
    check(project, expect=0)

    project.push({"requirements.txt": "click==9\n"})
    box.env["GITHUB_ACTOR"] = "dependabot[bot]"
    check(project, expect=3)
    for missing in (f"{project.github.head()[:12]} (Change): no receipt", "OPENAI_API_KEY", "Dependabot's secrets"):
        assert missing in visible(project).replace("\\", "")
    project.github.comment("writer", "/panel override I have read the release notes")
    check(project, expect=0)
    assert "I have read the release notes" in visible(project)


@pytest.mark.slow
def test_an_override_on_the_page_holds_for_one_push_and_reopen_takes_a_dismissal_back(box, start):
    project = start()
    github = project.github
    project.push({"a.py": "BUG\n"})
    github.comment("writer", "/panel override Whatever it will be")
    assert "no failure of the last push" in notices(check(project, expect=1))
    github.comment("writer", "/panel override A hotfix")
    check(project, expect=0)
    assert "**overridden** F1" in visible(project)
    check(project, expect=0)

    project.push({"b.py": "fine\n"})
    check(project, expect=1)
    github.comment("writer", "/panel dismiss F1 Intended")
    check(project, expect=0)
    github.comment("author", "/panel reopen F1")
    assert states(check(project, expect=1)) == {"F1": "open"} and box.calls() == 2


@pytest.mark.slow
def test_a_signed_dismissal_can_be_reopened_and_its_receipt_does_not_bring_it_back(start):
    project = start()
    waive(project, "dismiss", "F1")
    check(project, expect=0)
    project.github.comment("writer", "/panel reopen F1")
    for _ in range(2):
        assert states(check(project, expect=1)) == {"F1": "open"}
    assert "Waived" not in visible(project)


@pytest.mark.slow
@pytest.mark.parametrize("verb", [("dismiss", "F1"), ("override",)])
def test_only_another_writer_confirms_and_only_for_the_last_push(start, verb):
    project = start(second_person=True)
    github = project.github
    github.committers, github.permissions["helper"] = ["helper"], "write"
    waive(project, *verb)
    github.comment("writer", "/panel confirm")
    assert check(project, expect=1)["reason"] == "second_person"
    assert "unconfirmed" in visible(project) and "/panel confirm" in visible(project)
    for login in ("author", "helper", "reader"):
        github.comment(login, "/panel confirm")
    github.comment("author", "/panel override Let me through")
    assert notices(check(project, expect=1)).count("was ignored") == 4

    github.comment("writer", "/panel confirm")
    project.work.git("commit", "--amend", "-m", "Reworded")
    project.push()
    check(project, expect=1)
    github.comment("writer", "/panel confirm")
    check(project, expect=0)
    assert "confirmed by writer" in visible(project)
    project.job(expect=0)
    assert "lacks a second person" in project.team.verify(expect=1)


@pytest.mark.slow
def test_on_the_page_only_the_authors_own_word_needs_confirming(start):
    project = start(second_person=True)
    project.push({"a.py": "BUG\n", "b.py": "BUG\n"})
    check(project, expect=1)
    project.github.comment("writer", "/panel dismiss F1 Intended")
    project.github.comment("author", "/panel later F2 Next week")
    assert "what author waived" in check(project, expect=1)["summary"]
    project.github.comment("writer", "/panel confirm")
    check(project, expect=0)


@pytest.mark.slow
def test_the_jobs_receipt_makes_the_audit_whole_and_brings_the_pages_answers_home(box, start):
    project = start(second_person=True, attest=True, checks=[{"name": "tests", "run": ["true"]}])
    team = project.team
    project.push({"a.py": "BUG\n"})
    signing = {"prepare": lambda clone: team.sign_as(clone, "carol")}
    check(project, "--attest", expect=1, **signing)
    project.github.comment("writer", "/panel dismiss F1 Intended")
    assert "want of its receipt" in notices(check(project, "--attest", expect=3))
    for _ in range(2):
        check(project, "--attest", expect=0, **signing)
    assert len(receipts(team.origin)) == 1
    assert states(project.work.review("origin/main..HEAD", expect=0)) == {"F1": "dismissed"}
    printed = team.verify(expect=0)
    assert '"Intended" (writer, signed for by carol@' in printed and "the check tests was not run" in printed


@pytest.mark.slow
def test_on_gitlab_the_description_is_read_and_the_advice_works(box, start):
    project = start(second_person=True, checks=[{"name": "tests", "run": ["true"]}])
    request = {"DESCRIPTION": "## Acceptance criteria\n- Totals are rounded", "TARGET_BRANCH_NAME": "main", "IID": "7"}
    request["DIFF_BASE_SHA"] = project.work.git("rev-parse", "origin/main")
    env = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}

    def job(expect):
        return run_sample(box, project.team.origin.path.as_uri(), "gitlab", env, expect=expect)

    def follow(repo, decision):
        command = decision["steps"][-1]["command"].replace(" ID ", " F1 ").replace("...", "Intended")
        repo.run("sh", "-c", command, expect=0)

    project.push({"a.py": "BUG\n"})
    blocked = job(expect=1)
    assert [criterion["text"] for criterion in blocked["criteria"]] == ["Totals are rounded"]
    follow(project.work, blocked)
    carol = project.team.member("carol")
    carol.git("fetch", "-q", "origin", "+refs/panel/*:refs/panel/*")
    follow(carol, job(expect=1))
    job(expect=0)
    project.team.verify("origin/main..HEAD", "--fetch", expect=0)

    project.work.git("reset", "-q", "--hard", "origin/main")
    project.push({"b.py": "fine\n"})
    env["PANEL_SIGNING_KEY"] = (box.root / "carol.key").read_text()
    job(expect=0)
    assert "the check tests was not run" in project.team.verify("origin/main..HEAD", "--fetch", expect=0)


@pytest.mark.slow
def test_what_the_policy_forbids_an_agent_counts_nowhere(box, start):
    project = start(agent_overrides=True)
    work = project.work
    work.commit({"a.py": "BUG\n"})
    work.panel("review", expect=1)
    work.run("git", "panel", "dismiss", "F1", "--reason", "Wrong", env=AGENT, expect=0)
    work.panel("attest", expect=0)
    project.push()
    project.team.verify(expect=0)
    project.team.on_main({".panel.toml": toml_file({**project.team.policy, "agent_overrides": False})})
    assert "by the agent claude, which `agent_overrides` forbids" in project.team.verify(expect=1)
    check(project, expect=1)
    project.plain_job(expect=1)


@pytest.mark.slow
@pytest.mark.parametrize(("signer", "code"), [("alice", 0), ("mallory", 1)])
def test_a_clone_that_attests_fetches_what_listed_colleagues_have_dismissed(start, signer, code):
    project = start()
    project.team.sign_as(project.work, signer)
    waive(project, "dismiss", "F1")
    carol = in_process(project.team.member("carol"))
    configure(carol, attest=True)
    carol.commit({"a.py": "first = 1\nBUG\n"})
    carol.panel("review", expect=code)


@pytest.mark.slow
def test_to_build_on_a_colleagues_dismissal_is_not_to_confirm_it(start):
    project = start(second_person=True)
    waive(project, "dismiss", "F1")
    carol = in_process(project.team.member("carol"))
    carol.git("fetch", "-q", "origin", "+refs/panel/*:refs/panel/*")
    carol.git("reset", "-q", "--hard", "origin/feature")
    carol.commit({"a.py": "BUG\nmore = 1\n"})
    earn(carol, "HEAD~1..HEAD")
    carol.push("origin", "HEAD", "refs/panel/receipts/*", expect=0)
    assert check(project, expect=1)["reason"] == project.job(expect=1)["reason"] == "second_person"


@pytest.mark.slow
@pytest.mark.parametrize("command", ["dismiss F1", "override"])
def test_one_more_push_does_not_hide_a_waiver_even_on_a_runner_that_keeps_its_clone(box, start, command):
    project = start(second_person=True)
    runner = in_process(box.clone(project.team.origin.path, "runner"))
    project.team.sign_as(runner, "carol")

    def job(expect):
        runner.git("fetch", "-q")
        box.env |= project.github.job_env()
        flags = ("--receipts", "--attest", "--pull-request", "1")
        return runner.panel("ci", "origin/main..origin/feature", *flags, expect=expect).stdout

    box.script("ann", "sys.exit(1)" if command == "override" else "judge()")
    project.push({"a.py": "BUG\n"})
    job(expect=3 if command == "override" else 1)
    project.github.comment("author", f"/panel {command} I know best")
    job(expect=1)
    box.script("ann", "judge()")
    project.push({"b.py": "fine\n"})
    assert "a second person must confirm" in job(expect=1) and "I know best" in visible(project)
    project.github.comment("writer", "/panel confirm")
    job(expect=0)
    assert "confirmed by writer" in project.team.verify("origin/main..HEAD", "--fetch", expect=0)


@pytest.mark.slow
def test_receipts_pass_nothing_while_the_forge_cannot_name_the_target(start):
    project = start()
    project.work.commit({"a.py": "fine\n"})
    earn(project.work)
    project.push()
    project.github.failures = [("GET", 503, {})] * 3
    assert "could not be read" in check(project, expect=3)["summary"]


@pytest.mark.slow
def test_a_dismissal_whose_file_this_clone_never_had_settles_nothing(box, start):
    project = start(attest=True)
    waive(project, "dismiss", "F1")
    project.work.push("origin", ":feature", expect=0)
    carol = in_process(project.team.join(box.clone(project.team.origin.path.as_uri(), "carol"), "carol"))
    carol.commit({"a.py": "another BUG\nmore = 1\n"})
    assert states(carol.review(expect=1)) == {"F1": "open"} and receipts(carol)


@pytest.mark.slow
def test_a_dismissal_of_a_line_that_its_file_lacks_settles_nothing(start):
    project = start()
    work = project.work
    waive(project, "dismiss", "F1")
    [ref] = receipts(work)
    message = work.git("log", "-1", "--format=%B", ref).replace('"line": 1', '"line": 9')
    work.push("origin", f"{work.git('commit-tree', '-S', f'{ref}^{{tree}}', input=message)}:{ref}", "-f", expect=0)
    work.commit({"a.py": "BUG\n" + "line\n" * 7 + "BUG\n"})
    work.push(expect=0)
    assert set(states(project.plain_job(expect=1)).values()) == {"open"}


@pytest.mark.slow
def test_a_receipt_counts_the_vendor_that_answered_and_is_not_weaker_for_it(box):
    with ModelServer(lambda request: replace(agree(request), model="claude-test")) as server:
        seat = {"harness": "openai", "model": "gpt-test", "url": server.url + "/v1", "auth": "api_key"}
        box.env["OPENAI_API_KEY"] = "invented"
        team = Team(box, boards=Team.boards(seat))
        team.work.commit({"a.py": "fine\n"})
        earn(in_process(team.work))
    assert said(team.work, *receipts(team.work))["seats"][0]["vendor"] == "anthropic"
    team.verify(expect=0)


@pytest.mark.slow
def test_a_range_that_has_landed_needs_nothing(box, start):
    project = start()
    project.push({"a.py": "fine\n"})
    project.work.push("origin", "HEAD:main", expect=0)
    assert "Not covered" not in notices(check(project, expect=0)) and box.calls() == 0


@pytest.mark.slow
def test_a_secret_in_a_commit_that_needs_no_receipt_is_found(start):
    project = start()
    project.push({".env": f"TOKEN={token()}\n"})
    assert check(project, expect=1)["reason"] == "secret"
    project.push({"a.py": "fine\n"})
    assert check(project, expect=1)["reason"] == "secret"


@pytest.mark.slow
def test_unlisted_forged_and_replayed_receipts_neither_cover_nor_dismiss_nor_confirm(start):
    project = start(second_person=True)
    work = project.work
    waive(project, "dismiss", "F1")
    [ref] = receipts(work)
    original = work.git("cat-file", "commit", ref) + "\n"

    def send(name, old="", new=""):
        oid = work.git("hash-object", "-w", "-t", "commit", "--stdin", input=original.replace(old, new))
        work.push("origin", f"{oid}:{RECEIPTS}{name}", expect=0)

    send("confirmed", '"confirmed_by": ""', '"confirmed_by": "carol"')
    project.team.sign_as(work, "mallory")
    unlisted = work.git("commit-tree", "-S", f"{ref}^{{tree}}", input=work.git("log", "-1", "--format=%B", ref))
    work.push("origin", f"{unlisted}:{RECEIPTS}unlisted", expect=0)
    assert check(project, expect=1)["reason"] == "second_person"

    work.git("reset", "-q", "--hard", "origin/main")
    project.push({"a.py": "another BUG\n"})
    change = work.review("origin/main..HEAD", expect=1)["change"]["id"]
    send(f"{change}-replayed")
    send(f"{change}-forged", said(work, ref)["change"], change)
    blocked = check(project, expect=1)
    assert blocked["reason"] == "disagree" and "so it was altered" in notices(blocked)


@pytest.mark.slow
def test_a_writer_who_pushes_becomes_an_author_and_nobody_confirms_while_authors_are_unknown(start):
    project = start(second_person=True)
    github = project.github
    project.push({"a.py": "BUG\n"})
    check(project, expect=1)
    github.comment("writer", "/panel dismiss F1 Intended")
    check(project, expect=0)
    github.committers = ["writer"]
    project.push({"b.py": "fine\n"})
    assert check(project, expect=1)["reason"] == "second_person"
    github.committers = None
    github.comment("writer", "/panel confirm")
    assert "commits got 403" in check(project, expect=2)["stderr"]


@pytest.mark.slow
def test_a_runner_that_keeps_its_clone_forgets_the_word_of_a_removed_key(box, start):
    project = start()
    waive(project, "dismiss", "F1")
    runner = in_process(box.clone(project.team.origin.path, "runner"))
    job = ("ci", "--receipts", "origin/main..origin/feature")
    runner.panel(*job, expect=0)
    project.team.on_main({".panel-signers": project.team.key("carol")})
    runner.git("fetch", "-q")
    assert "a receipt that no longer counts" in runner.panel(*job, expect=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("text", "verdict", "code"), [("fine\n", "AGREE", 3), ("BUG\n", "DISAGREE", 1)])
def test_where_git_cannot_reach_the_forge_either_the_verdict_is_reported_and_nothing_passes(start, text, verdict, code):
    project = start()
    project.push({"a.py": text})
    down = check(project, prepare=lambda clone: clone.git("remote", "set-url", "origin", "../gone"), expect=code)
    assert [leg["verdict"] for leg in down["legs"]] == [verdict]
    assert "passed" not in visible(project)
