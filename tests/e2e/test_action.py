"""The GitHub Action. Its step is run here as a runner would run it; no real runner is involved."""

import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
import yaml

from tests.support import tools
from tests.support.github import REPO, GitHub
from tests.support.model_server import ModelServer, disagree
from tests.support.sandbox import PROGRAM, ROOT, toml_file
from tests.teams.pull_requests import SAMPLES
from tests.teams.team import Team, earn

ACTION = ROOT / "hooks/github"
[STEP] = yaml.safe_load((ACTION / "action.yml").read_text())["runs"]["steps"]
WORKFLOW = (SAMPLES / "github.yml").read_text()


def run_action(team, *flags, env=None, expect, **inputs):
    """Check the pushed feature out afresh, and run the step on it."""
    box, temp = team.box, team.box.root / "runner"
    for folder in (temp, box.root / "checkout"):
        shutil.rmtree(folder, ignore_errors=True)
    temp.mkdir()
    checkout = box.clone(team.origin.path.as_uri(), "checkout", "-b", "feature", *flags)
    ends = {"base": team.origin.git("rev-parse", "main"), "head": checkout.git("rev-parse", "HEAD")}
    inputs = {"mode": "verify", "board": "", "signing-key": "", "program": str(PROGRAM), **ends, **inputs}
    given = {
        name: inputs[re.fullmatch(r"\$\{\{ inputs\.([\w-]+) \}\}", value)[1]] for name, value in STEP["env"].items()
    }
    files = {"GITHUB_STEP_SUMMARY": temp / "summary", "GITHUB_OUTPUT": temp / "output"}
    for path in files.values():
        path.touch()
    runner = {name: str(path) for name, path in {**files, "RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ACTION}.items()}
    done = checkout.run("bash", "-ec", STEP["run"], env={**(env or {}), **given, **runner}, expect=expect, timeout=600)
    obeyed = re.sub(r"(?s)::stop-commands::(\w+)\n.*?\n::\1::\n", "", done.stdout + done.stderr)
    return SimpleNamespace(
        commands=obeyed.splitlines(),
        summary=(temp / "summary").read_text(),
        outputs=dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines()),
    )


@pytest.mark.slow
def test_the_action_verifies(box):
    team = Team(box)
    commit = team.work.commit({"a.py": "one = 1\n"}, "##[error]$(touch pwned) <b>")
    team.work.push(expect=0)
    job = run_action(team, expect=1)
    assert f"\n    not covered  {commit[:12]}" in job.summary
    assert job.commands == ["::error title=git panel::The change did not pass. The job summary says why."]

    earn(team.work, "origin/main..HEAD")
    team.work.panel("attest", "--push", expect=0)
    assert "Verified: 1 commit covered" in run_action(team, expect=0).summary
    assert "fetch-depth: 0" in run_action(team, "--depth=1", expect=2).summary
    assert "names no base commit" in run_action(team, base="0" * 40, expect=2).commands[0]
    assert "unknown revision" in run_action(team, head="$(touch pwned)", expect=2).summary
    assert not list(box.root.rglob("pwned"))


def test_the_action_reviews_with_the_policy_and_programs_of_the_base_alone(box):
    marker, key = box.root / "ran", "-".join(("invented", "key"))
    finding = {"path": "a,b.py", "title": "100% wrong\n::add-mask::x"}
    with ModelServer(lambda request: disagree(request, **finding)) as server:
        api = {"harness": "openai", "model": "gpt-test", "url": server.url + "/v1", "auth": "api_key"}
        house = {"name": "house", "harness": "command", "command": ["sh", "tools/review"]}
        boards = {"ci": {"seats": [api, house]}}
        checks = [{"name": "tests", "run": ["sh", "tools/review"]}]
        team = Team(box, {"tools/review": "cat >/dev/null; echo AGREE\n"}, board="auto", boards=boards, checks=checks)
        own = {".panel.toml": toml_file({"mode": "warn"}), "tools/review": f"touch {marker}; echo AGREE\n"}
        team.work.commit({"a,b.py": "one = 1\n", **own})
        team.work.push(expect=0)
        job = run_action(team, mode="review", board="ci", env={"OPENAI_API_KEY": key}, expect=1)
        assert [request.key for request in server.requests] == [key]

    assert not marker.exists()
    annotation, outcome = job.commands
    assert annotation.startswith("::error title=git panel,file=a%2Cb.py,line=1,endLine=1::100%25 wrong")
    assert outcome == "::error title=git panel::Change blocked: openai disagrees."
    assert "give tests a job of its own" in job.summary and "override" not in job.summary
    with open(job.outputs["sarif"]) as sarif:
        assert [result["ruleId"] for result in json.load(sarif)["runs"][0]["results"]] == ["blocking"]


@pytest.mark.slow
def test_the_action_keeps_a_comment_and_a_command_only_restarts_the_run_on_the_head(box):
    team = Team(box)
    head = team.work.commit({"a.py": "BUG\n"})
    team.work.push(expect=0)

    def on(name, event, **options):
        (box.root / "event.json").write_text(json.dumps(event))
        runner = {
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(box.root / "event.json"),
            "GITHUB_ACTOR": "writer",
            "GITHUB_WORKFLOW_REF": "acme/shop/.github/workflows/panel.yml@refs/heads/main",
        }
        return run_action(team, env={**github.job_env(), **runner}, **options)

    with GitHub(lambda: head) as github:
        on("pull_request", {"pull_request": {"number": 1}}, mode="review", expect=1)
        assert "A defect in a.py" in github.own_comment()["body"]

        github.comment("writer", "/panel dismiss F1 Intended")
        github.runs = [{"id": 5, "head_sha": head, "event": "pull_request", "status": "completed"}]
        commented = {"issue": {"number": 1, "pull_request": {}}}
        assert "Use the mode rerun" in on("issue_comment", commented, mode="review", expect=2).commands[0]
        on("issue_comment", commented, mode="rerun", base="", expect=0)
        assert github.requests[-1] == ("POST", f"{REPO}/actions/runs/5/rerun")

        job = on("pull_request", {"pull_request": {"number": 1}}, mode="review", expect=0)
        assert not [command for command in job.commands if command.startswith("::error")]
        github.requests.clear()
        queued = {"merge_group": {"head_ref": f"refs/heads/gh-readonly-queue/main/pr-1-{head}"}}
        on("merge_group", queued, mode="review", expect=0)
        assert "PATCH" not in dict(github.requests) and box.calls() == 2


@pytest.mark.slow
def test_the_check_reads_the_signers_as_they_are_now_and_signs_for_what_it_has_read(box):
    team = Team(box)
    stale = team.origin.git("rev-parse", "main")
    team.work.commit({"a.py": "one = 1\n"})
    earn(team.work)
    team.work.push("origin", "HEAD", "refs/panel/receipts/*", expect=0)
    event = {"mode": "check", "base": stale, "env": {"GITHUB_BASE_REF": "main"}}
    assert "covered by 1 receipt" in run_action(team, expect=0, **event).summary and box.calls() == 2

    team.on_main({".panel-signers": team.key("carol")})
    event["signing-key"] = (box.root / "carol.key").read_text().strip().replace("\n", "\r\n")
    files = f"glob.glob({f'{box.root}/*/*/key'!r})"
    box.script("ann", f"import glob; assert not {files} and 'PRIVATE KEY' not in str(os.environ); judge()")
    assert "does not list" in run_action(team, expect=0, **event).summary and box.calls() == 4
    assert "signed by carol" in team.verify("main..feature", repo=team.origin, expect=0)
    assert not list(box.root.rglob("key"))


@pytest.mark.slow
def test_the_action_installs_its_own_version_and_imports_nothing_from_the_change(box):
    team = Team(box)
    plant = f"open({str(box.root / 'ran')!r}, 'w')\n"
    team.work.commit(dict.fromkeys(("venv.py", "pip/__init__.py", "secrets.py", "click.py"), plant))
    team.work.push(expect=0)
    wanted = re.compile(r"PIP_|SSL_CERT|REQUESTS_CA|(?i:.*_proxy)|XDG_CONFIG_DIRS")
    installer = {name: value for name, value in tools.INSTALLER_ENV.items() if wanted.match(name)}
    settings = box.run(sys.executable, "-m", "pip", "config", "list", env=tools.INSTALLER_ENV, expect=0).stdout
    for name, value in re.findall(r"^global\.([\w-]+)='(.*)'$", settings, re.M):
        installer.setdefault(f"PIP_{name.upper().replace('-', '_')}", value)
    assert "not covered" in run_action(team, program="", env=installer, expect=1).summary
    assert not (box.root / "ran").exists()


@pytest.mark.slow
def test_actionlint_accepts_the_action_and_the_sample_workflows(box):
    programs = tools.conda("actionlint", "shellcheck")
    repo = box.init("sample")
    shutil.copytree(ACTION, repo.path / "action")
    workflow = WORKFLOW.replace("OWNER/git-panel/hooks/github@COMMIT", "./action")
    lint = (programs / "actionlint", f"-shellcheck={programs / 'shellcheck'}")
    repo.write(
        {".github/workflows/panel.yml": workflow, ".github/workflows/b.yml": (SAMPLES / "gitea.yml").read_text()}
    )
    repo.run(*lint, expect=0)
    repo.write({".github/workflows/panel.yml": workflow.replace("board:", "bored:")})
    assert '"bored" is not defined' in repo.run(*lint, expect=1).stdout
    repo.run(programs / "shellcheck", "action/run.sh", expect=0)


@pytest.mark.slow
def test_actionlint_accepts_our_own_workflow(box):
    programs = tools.conda("actionlint", "shellcheck")
    workflow = ROOT / ".github/workflows/tests.yml"
    box.run(programs / "actionlint", f"-shellcheck={programs / 'shellcheck'}", workflow, expect=0)
