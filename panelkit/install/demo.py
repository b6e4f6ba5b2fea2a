"""The demo: a real repository, the real hooks, and a push that is blocked until its bug is fixed."""

import json
import os
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import click

from panelkit.git.demo_repo import DemoRepo
from panelkit.install.doctor import heading, show
from panelkit.install.shims import own_program, shipped
from panelkit.model.errors import PanelError
from panelkit.model.words import listed
from panelkit.repro.access import python_folders
from panelkit.repro.sandbox import NoSandbox, find_sandbox

BRANCH = "refunds"
FALSE_ALARM_FILE = "shop/text.py"
OFFLINE = (
    "The two reviewers here are not models. They are small scripts, so that this needs no login: `examples` runs "
    "the examples in the acceptance notes, and `syntax` reads the syntax tree. All the rest is real."
)


def run_demo(board: str | None) -> None:
    """With a board, the user's own reviewers take the place of the offline ones."""
    folder = Path(tempfile.mkdtemp(prefix="git-panel-demo-")).resolve()
    _play(DemoRepo(folder / "shop", _environment(folder, offline=board is None)), board)


def _play(shop: DemoRepo, board: str | None) -> None:
    heading("git panel demo")
    _say(f"Your own reviewers, the board `{board}`, will read two small pushes." if board else OFFLINE)
    _set_up(shop, board)
    if board is None:
        _turn_on_reproductions(shop)
    _add_bug(shop, with_false_alarm=board is None)
    _push(shop, "blocked", surprise="the board let the bug through")
    if board is None:
        _dismiss_false_alarm(shop)
    _fix_bug(shop, step=3 if board else 4)
    _push(shop, "pass", surprise="the board blocked the fixed change too")
    _close(shop, board)


def _environment(folder: Path, *, offline: bool) -> dict[str, str]:
    """This very program and its Python come first on PATH, however they were started."""
    programs = folder / "bin"
    programs.mkdir()
    (programs / "git-panel").symlink_to(own_program())
    (programs / "python3").symlink_to(sys.executable)
    env = {**os.environ, "PATH": os.pathsep.join([str(programs), *os.get_exec_path()])}
    if offline:
        env.pop("PANEL_CONFIG", None)
        env["XDG_CONFIG_HOME"] = str(folder)
    elif env.get("PANEL_CONFIG"):
        env["PANEL_CONFIG"] = os.path.abspath(env["PANEL_CONFIG"])
    return env


def _set_up(shop: DemoRepo, board: str | None) -> None:
    _step(1, "A small project, a remote and the hooks")
    _copy("1-start", shop)
    if board:
        shutil.rmtree(shop.path / "reviewers")
        (shop.path / ".panel.toml").write_text(f'board = {json.dumps(board, ensure_ascii=False)}\nmode = "block"\n')
    for reviewer in shop.path.glob("reviewers/*.py"):
        reviewer.chmod(0o755)
    shop.commit_all("Charge for a basket")
    shop.publish_main()
    _prompt("git panel install")
    if not shop.show("panel", "install"):
        raise PanelError("the demo could not install its hooks", "The lines above say why.")


def _turn_on_reproductions(shop: DemoRepo) -> None:
    click.echo()
    try:
        sandbox = find_sandbox()
    except NoSandbox as error:
        _say(f"With a sandbox, the gate would also run a script that shows each finding. Here, {error.problem}.")
        return
    python = [str(folder) for folder in python_folders(Path(sys.base_prefix))]
    own_config = shop.path / ".git/panel/config.toml"
    own_config.parent.mkdir(exist_ok=True)
    own_config.write_text(f"[repro]\nenabled = true\ntools = {json.dumps(python, ensure_ascii=False)}\n", "utf-8")
    _say(f"{sandbox.name} works here, so the gate will run the script that comes with each finding in a sandbox.")


def _add_bug(shop: DemoRepo, *, with_false_alarm: bool) -> None:
    _step(2, "A branch adds refunds, with acceptance notes and a bug")
    shop.start_branch(BRANCH)
    _copy("2-bug", shop)
    if not with_false_alarm:  # it is made for the offline seat `syntax`
        (shop.path / FALSE_ALARM_FILE).unlink()
    shop.commit_all("Refund a charge in parts")
    _prompt("cat ACCEPTANCE.md")
    click.echo((shop.path / "ACCEPTANCE.md").read_text("utf-8"))


def _dismiss_false_alarm(shop: DemoRepo) -> None:
    _step(3, "One finding is a false alarm: dismiss it, with a reason")
    findings = json.loads(shop.output("panel", "findings", "--format", "json"))
    ids = [finding["id"] for finding in findings if finding["path"] == FALSE_ALARM_FILE]
    reason = "The table of symbols is only read"
    _prompt(f'git panel dismiss {" ".join(ids)} --reason "{reason}"')
    if not shop.show("panel", "dismiss", *ids, "--reason", reason):
        raise PanelError("the demo could not dismiss its finding", "The lines above say why.")


def _fix_bug(shop: DemoRepo, step: int) -> None:
    _step(step, "Fix the bug and push again")
    _copy("3-fix", shop)
    for path, lines in shop.edits().items():
        click.echo(path)
        for line in lines:
            if line.startswith(("- ", "+ ")):
                show((line, "bad" if line[0] == "-" else "good"))
    click.echo()
    message = "Count every earlier refund"
    _prompt(f'git commit -am "{message}"')
    shop.commit_all(message)


def _push(shop: DemoRepo, expected: str, surprise: str) -> None:
    """Push the branch, and end the demo unless its review has the expected outcome."""
    _prompt(f"git push origin {BRANCH}")
    pushed = shop.show("push", "--no-progress", "origin", BRANCH)
    outcome = json.loads(shop.output("panel", "show", "--format", "json") or "{}").get("outcome", "incomplete")
    go_there = f"cd {shlex.quote(str(shop.path))}"
    if outcome == "incomplete" or pushed != (outcome == "pass"):
        raise PanelError("the demo's review could not be completed", f"To learn why: {go_there} && git panel doctor")
    if outcome != expected:
        raise PanelError(f"the demo ends here: {surprise}", f"To read the replies: {go_there} && git panel show")


def _close(shop: DemoRepo, board: str | None) -> None:
    _step(4 if board else 5, "Every prompt, reply and decision is kept")
    runs = shop.path / ".git/panel/runs"
    show(f"{runs}/")
    for run in sorted(runs.glob("*/")):
        click.echo(f"  {run.name}/")
    _say(f"Each holds {listed(sorted(entry.name + '/' * entry.is_dir() for entry in run.iterdir()))}.")
    click.echo()
    heading("Next")
    steps = {"look around here": f"cd {shlex.quote(str(shop.path))} && git panel log"}
    if not board:
        steps["try your own AI CLIs"] = "git panel demo --board auto"
    steps["gate your repository"] = "git panel install"
    for words, command in steps.items():
        show(f"  {words + ':':22} ", (command, "code"))


def _copy(stage: str, shop: DemoRepo) -> None:
    """Contents only: an installed file may be read-only, and pip leaves bytecode beside it."""
    source = shipped(f"fixtures/demo/{stage}")
    for file in source.rglob("*"):
        if file.is_file() and file.suffix != ".pyc":
            target = shop.path / file.relative_to(source)
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(file, target)


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, min(shutil.get_terminal_size().columns, 100)))


def _step(number: int, title: str) -> None:
    click.echo()
    heading(f"{number}. {title}")
    click.echo()


def _prompt(command: str) -> None:
    show((f"$ {command}", "code"))
