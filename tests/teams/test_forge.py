"""The client of a forge, against a stand-in for GitHub."""

import base64
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.model.errors import UsageError
from panelkit.teams.comment import MARKER, comment_body, find_own_comment, publish
from panelkit.teams.forge import ForgeDown, ForgeRefused, open_pull_request, rerun_workflow
from panelkit.teams.job import Command, command_texts, parse_command
from tests.support.github import BOT, REPO, GitHub

HEAD = "a" * 40


@pytest.fixture
def github(sealed):
    with GitHub(lambda: HEAD) as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait, none of which is really waited."""
    seconds = []
    monkeypatch.setattr("time.sleep", lambda wait: wait and seconds.append(wait))
    return seconds


@pytest.fixture
def job(github, monkeypatch, waits):
    """Opens the pull request as a new job would, with a new token."""

    def start(number=1):
        for name, value in github.job_env().items():
            monkeypatch.setenv(name, value)
        return open_pull_request(number)

    return start


def save(job, state, report="## Report"):
    with job() as pull:
        comments = pull.comments()
        publish(pull, find_own_comment(pull, comments), comments, comment_body(pull, report, "Footer", state))


def load(job):
    with job() as pull:
        own = find_own_comment(pull, pull.comments())
        return own and own.state


def test_one_comment_carries_the_state_from_job_to_job_behind_pages_of_others(github, job):
    for number in range(205):
        github.comment("reader", f"Comment {number}")
    save(job, b"first")
    posted = github.own_comment()["id"]
    save(job, b"second")
    assert (load(job), github.own_comment()["id"]) == (b"second", posted)


def test_state_is_not_trusted_in_a_copy_in_a_quote_or_after_an_edit_by_somebody_else(github, job):
    save(job, b"true")
    own = github.own_comment()
    github.comments.remove(own)
    github.comment("writer", own["body"])
    github.comment(BOT, f"The title is: {own['body']}")
    assert load(job) is None

    github.comments[:] = [own]
    assert load(job) == b"true"
    for editor in ("writer", "github-actions"):
        github.edit(own, editor, own["body"].replace("Report", "All is well"))
        assert load(job) is None
    save(job, b"anew")
    assert (load(job), github.own_comment()["id"]) == (b"anew", own["id"])


def test_a_long_report_is_cut_between_blocks_and_the_state_stays_whole(github, job):
    state = base64.b64encode(random.Random(1).randbytes(30_000))
    finding = "### F1\n\n```text\n" + "@someone <b>é\n" * 500 + "```\n\n"
    save(job, state, finding * 20)
    body = github.own_comment()["body"]
    assert 50_000 < len(body.encode()) <= 65_536 and body.startswith(MARKER)
    assert body.count("```") % 2 == 0 and "The report is cut here" in body and "Footer" in body
    assert load(job) == state


def test_rate_limits_and_server_errors_are_waited_out(github, job, waits):
    reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) - 5}
    with job() as pull:
        github.failures = [("GET", 403, {"retry-after": 7}), ("GET", 403, reset)]
        assert pull.details().head.sha == HEAD
        github.failures = [("GET", 429, {}), ("GET", 502, {})]
        assert pull.details().head.sha == HEAD
    assert waits == [7, 1, 60, 2]


def test_what_will_not_end_soon_is_an_error_and_a_post_is_never_doubled(github, job):
    with job() as pull:
        github.failures = [("GET", 403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 1800})]
        with pytest.raises(ForgeDown, match=r"rate limit ends in \d\d minutes"):
            pull.details()
        github.failures = [("GET", 500, {})] * 3
        with pytest.raises(ForgeDown, match="got 500"):
            pull.may_write("writer")
        github.failures = [("POST", 502, {})]
        with pytest.raises(ForgeDown):
            pull.add_comment("once")
        assert github.comments == []
    with job(2) as pull, pytest.raises(ForgeRefused, match="got 404"):
        pull.details()


def test_who_may_write(github, job):
    github.permissions["boss"] = "admin"
    with job() as pull:
        names = ["boss", "writer", "reader", "stranger", "some[bot]", ""]
        assert [name for name in names if pull.may_write(name)] == ["boss", "writer"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_TOKEN", ""),
        ("GITHUB_TOKEN", "a\nb"),
        ("GITHUB_REPOSITORY", "shop"),
        ("GITHUB_API_URL", "forge.invalid"),
    ],
)
def test_a_bad_environment_is_named(job, monkeypatch, name, value):
    opening = job()
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name), opening:
        pass


def test_a_writers_comment_restarts_the_run_on_the_head_once_that_has_ended(github, job, monkeypatch):
    run = {"id": 5, "head_sha": HEAD, "event": "pull_request", "status": "in_progress"}
    github.runs = [{**run, "id": 3}, run, {**run, "id": 8, "head_sha": "b" * 40}, {**run, "id": 9, "event": "push"}]
    monkeypatch.setattr("time.sleep", lambda wait: wait and run.update(status="completed"))
    with job() as pull:
        assert "may not write" in rerun_workflow(pull, "panel.yml", "reader")
        assert "runs again" in rerun_workflow(pull, "panel.yml", "writer")
    assert [path for method, path in github.requests if method == "POST"] == [f"{REPO}/actions/runs/5/rerun"]


def commands(body):
    return [parse_command(text) for text in command_texts(body)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/panel dismiss F1 It is intended", [Command("dismiss", ["F1"], "It is intended")]),
        ("\ufeff/Panel LATER f2, F3: next\r\nweek\r\n\r\nBye", [Command("later", ["F2", "F3"], "next\nweek")]),
        ("Thanks!\n/panel reply F1 See:\n\n```\nx\n```", [Command("reply", ["F1"], "See:\n\n```\nx\n```")]),
        ("/panel later F1 a\n/panel dismiss F2 b", [Command("later", ["F1"], "a"), Command("dismiss", ["F2"], "b")]),
        ("/panel reopen F1\n/panel Confirm", [Command("reopen", ["F1"], ""), Command("confirm", [], "")]),
        ("/panel override A hotfix", [Command("override", [], "A hotfix")]),
        ("/panel override", [None]),
        ("/panel override F1 only that", [None]),
        ("/panel confirm F1", [None]),
        ("/panel dismiss F1", [None]),
        ("/panel dismiss F12", [None]),
        ("/panel dismiss F1 F2", [None]),
        ("/panel dismiss all of them", [None]),
        ("/panel approve F1 yes", [None]),
        ("Try /panel dismiss F1 why", []),
        ("/panels dismiss F1 why", []),
        ("> /panel dismiss F1 why", []),
        ("> They said:\n/panel dismiss F1 why", []),
        ("```\n/panel dismiss F1 why\n```", []),
        ("    /panel dismiss F1 why", []),
        ("<!--\n/panel dismiss F1 why\n-->", []),
    ],
)
def test_commands(body, expected):
    assert commands(body) == expected


@given(st.lists(st.sampled_from(["/panel dismiss F1 why", "```", "text", "", "<!--", "- item", "\x0c", "\u2028"])))
def test_nothing_in_a_quote_is_a_command(lines):
    assert commands("".join(f"> {line}\n" for line in lines)) == []
