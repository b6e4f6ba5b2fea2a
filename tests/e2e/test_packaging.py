"""The program as it is installed outside the checkout, from each kind of source."""

import shutil
import sys
import zipfile

import pytest

from tests.support import tools
from tests.support.published import publish
from tests.support.sandbox import ROOT

pytestmark = pytest.mark.slow


def build(box, source, kind):
    builder = tools.pip("build") / "pyproject-build"
    box.run(builder, f"--{kind}", "--outdir", "dist", source.path, env=tools.INSTALLER_ENV, expect=0, timeout=600)
    (built,) = (box.root / "dist").iterdir()
    return built


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git", "editable"])
def test_the_demo_runs_and_the_manual_is_in_place(box, kind):
    source, venv = publish(box), box.root / "my venv"
    named = {"git": [f"git+file://{source.path}"], "editable": ["--editable", source.path]}
    wanted = named.get(kind) or [build(box, source, kind)]
    box.run(sys.executable, "-m", "venv", venv, expect=0)
    box.run(venv / "bin/python", "-m", "pip", "install", *wanted, env=tools.INSTALLER_ENV, expect=0, timeout=900)
    if kind != "editable":
        shutil.rmtree(source.path)
    (box.bin / "git-panel").unlink()
    box.env["PATH"] = f"{venv}/bin:{box.env['PATH']}"

    said = box.run("git", "panel", "demo", expect=0).stdout
    assert said.index("Push blocked") < said.index("[new branch]")
    assert "_git_panel" in box.run("git", "panel", "completion", "bash", expect=0).stdout
    assert (venv / "share/man/man1/git-panel.1").read_bytes() == (ROOT / "man/git-panel.1").read_bytes()
    shutil.rmtree(venv)


def test_the_wheel_holds_the_very_shims_of_the_repository_and_one_package(box):
    with zipfile.ZipFile(build(box, publish(box), "wheel")) as wheel:
        shims = {path.name: path.read_bytes() for path in (ROOT / "hooks").iterdir() if path.is_file()}
        assert {name: wheel.read(f"panelkit/_data/hooks/{name}") for name in shims} == shims
        assert {name.split("/")[0] for name in wheel.namelist() if not name.startswith("git_panel-")} == {"panelkit"}
        assert "panelkit/py.typed" in wheel.namelist()
