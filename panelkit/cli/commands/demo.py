"""git panel demo: a real repository, the real hooks, and a push that is blocked until its bug is fixed."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import click

from panelkit.git.runner import Git, without_git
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
# Git reads the user's ignore and attributes files even where it has no config that names them.
GIT_CONFIG = (
    "[user]\nname = Demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n"
    f"[core]\nexcludesFile = {os.devnull}\nattributesFile = {os.devnull}\n"
)


@click.command("demo")
@click.option("--board", metavar="NAME", help="Ask this board of your own, such as auto. It spends tokens.")
def command(board: str | None) -> None:
    """Watch a push get blocked, and pass once one finding is dismissed and one fixed.

    It works in a scratch folder and changes nothing of yours. Its reviewers are two small scripts, not models, so
    it needs no login.

    \b
    Examples:
      git panel demo
      git panel demo --board auto
    """
    heading("git panel demo")
    _say(f"Your own reviewers, the board `{board}`, will read two small pushes." if board else OFFLINE)
    demo = Demo(board)
    demo.set_up()
    demo.add_bug()
    demo.push("blocked", surprise="the board let the bug through")
    if not board:
        demo.dismiss_false_alarm()
    demo.fix_bug()
    demo.push("pass", surprise="the board blocked the fixed change too")
    demo.close()


class Demo:
    """With a board, the user's own reviewers take the place of the offline ones."""

    def __init__(self, board: str | None) -> None:
        folder = Path(tempfile.mkdtemp(prefix="git-panel-demo-")).resolve()
        self._board, self._path, self._steps = board, folder / "shop", 0
        self._go_there = f"cd {shlex.quote(str(self._path))}"
        self._git = Git(self._path, _environment(folder, offline=not board))

    def set_up(self) -> None:
        self._step("A small project, a remote and the hooks", files="1-start")
        if self._board:
            shutil.rmtree(self._path / "reviewers")
            board = json.dumps(self._board, ensure_ascii=False)
            (self._path / ".panel.toml").write_text(f'board = {board}\nmode = "block"\n', "utf-8")
        for reviewer in self._path.glob("reviewers/*.py"):
            reviewer.chmod(0o755)
        self._git.run("init")
        self._git.run("init", "--bare", "../origin.git")
        self._git.run("remote", "add", "origin", "../origin.git")
        self._commit("Charge for a basket")
        self._git.run("push", "origin", "main")
        if not self._type("git panel install"):
            raise PanelError("the demo could not install its hooks", "The lines above say why.")
        if not self._board:
            self._turn_on_reproductions()

    def _turn_on_reproductions(self) -> None:
        click.echo()
        try:
            sandbox = find_sandbox()
        except NoSandbox as error:
            _say(f"With a sandbox, the gate would also run a script that shows each finding. Here, {error.problem}.")
            return
        tools = json.dumps(list(python_folders(Path(sys.base_prefix))), default=str, ensure_ascii=False)
        own_config = self._path / ".git/panel/config.toml"
        own_config.parent.mkdir(exist_ok=True)
        own_config.write_text(f"[repro]\nenabled = true\ntools = {tools}\n", "utf-8")
        _say(f"{sandbox.name} works here, so the gate will run the script that comes with each finding in a sandbox.")

    def add_bug(self) -> None:
        self._git.run("switch", "--create", BRANCH)
        self._step("A branch adds refunds, with acceptance notes and a bug", files="2-bug")
        if self._board:  # it is made for the offline seat `syntax`
            (self._path / FALSE_ALARM_FILE).unlink()
        self._commit("Refund a charge in parts")
        _prompt("cat ACCEPTANCE.md")
        click.echo((self._path / "ACCEPTANCE.md").read_text("utf-8"))

    def dismiss_false_alarm(self) -> None:
        self._step("One finding is a false alarm: dismiss it, with a reason")
        findings = json.loads(self._git.run("panel", "findings", "--format", "json"))
        ids = " ".join(finding["id"] for finding in findings if finding["path"] == FALSE_ALARM_FILE)
        if not self._type(f'git panel dismiss {ids} --reason "The table of symbols is only read"'):
            raise PanelError("the demo could not dismiss its finding", "The lines above say why.")

    def fix_bug(self) -> None:
        self._step("Fix the bug and push again", files="3-fix")
        for line in self._git.text("diff").split("\n"):
            if line.startswith("+++ b/"):
                click.echo(line.removeprefix("+++ b/"))
            elif style := {"- ": "bad", "+ ": "good"}.get(line[:2]):
                show((line, style))
        click.echo()
        message = "Count every earlier refund"
        _prompt(f'git commit -am "{message}"')
        self._commit(message)

    def push(self, expected: str, surprise: str) -> None:
        """Push the branch, and end the demo unless its review has the expected outcome."""
        pushed = self._type(f"git push origin {BRANCH}", "--no-progress")
        decision = json.loads(self._git.call("panel", "show", "--format", "json").stdout or "{}")
        outcome = decision.get("outcome", "incomplete")
        if outcome == "incomplete" or pushed != (outcome == "pass"):
            hint = f"To learn why: {self._go_there} && git panel doctor"
            raise PanelError("the demo's review could not be completed", hint)
        if outcome != expected:
            hint = f"To read the replies: {self._go_there} && git panel show"
            raise PanelError(f"the demo ends here: {surprise}", hint)

    def close(self) -> None:
        self._step("Every prompt, reply and decision is kept")
        runs = self._path / ".git/panel/runs"
        show(f"{runs}/")
        for run in sorted(runs.glob("*/")):
            click.echo(f"  {run.name}/")
        _say(f"Each holds {listed(sorted(entry.name + '/' * entry.is_dir() for entry in run.iterdir()))}.")
        click.echo()
        heading("Next")
        _offer("look around here:", f"{self._go_there} && git panel log")
        if not self._board:
            _offer("try your own AI CLIs:", "git panel demo --board auto")
        _offer("gate your repository:", "git panel install")

    def _step(self, title: str, files: str | None = None) -> None:
        self._steps += 1
        click.echo()
        heading(f"{self._steps}. {title}")
        click.echo()
        if files:
            _copy(shipped(f"fixtures/demo/{files}"), self._path)

    def _commit(self, message: str) -> None:
        self._git.run("add", "--all")
        self._git.run("commit", "--message", message)

    def _type(self, line: str, *unshown: str) -> bool:
        """Run a command with all that it prints on our stdout, as if the user had typed it. Says whether it worked."""
        _prompt(line)
        done = subprocess.run([*shlex.split(line), *unshown], cwd=self._path, env=self._git.env, stderr=1)
        return done.returncode == 0


def _environment(folder: Path, *, offline: bool) -> dict[str, str]:
    """Git has none of the user's settings. This very program and its Python come first on PATH."""
    programs, config = folder / "bin", folder / "gitconfig"
    programs.mkdir()
    (programs / "git-panel").symlink_to(own_program())
    (programs / "python3").symlink_to(sys.executable)
    config.write_text(GIT_CONFIG)
    env = without_git(os.environ) | {"GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_NOSYSTEM": "1"}
    env["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path()])
    if offline:
        env.pop("PANEL_CONFIG", None)
        env["XDG_CONFIG_HOME"] = str(folder)
    elif env.get("PANEL_CONFIG"):
        env["PANEL_CONFIG"] = os.path.abspath(env["PANEL_CONFIG"])
    return env


def _copy(source: Path, folder: Path) -> None:
    """Contents only: an installed file may be read-only, and pip leaves bytecode beside it."""
    for file in source.rglob("*"):
        if file.is_file() and file.suffix != ".pyc":
            target = folder / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, min(shutil.get_terminal_size().columns, 100)))


def _prompt(line: str) -> None:
    show((f"$ {line}", "code"))


def _offer(words: str, line: str) -> None:
    show(f"  {words:22} ", (line, "code"))
