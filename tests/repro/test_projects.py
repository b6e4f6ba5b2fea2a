"""Scripts against real projects, with their real toolchains."""

import json
import shutil
import subprocess
import sys

import pytest

from panelkit.git.repo import Repo
from tests.support import tools

pytestmark = pytest.mark.slow

PYPROJECT = '[project]\nname = "shop"\nversion = "1"\n[build-system]\nrequires = ["{0}"]\nbuild-backend = "{1}"\n'


def shows_only_on_the_head(scripts, script, **keys):
    head, base = scripts.run(script, **keys), scripts.run(script, "HEAD~", **keys)
    assert base.passed, base.output
    assert head.shows_defect, head.output
    return head.defect


@pytest.mark.parametrize(
    ("backend", "package"),
    [(("hatchling", "hatchling.build"), "src/shop"), (("setuptools", "setuptools.build_meta"), "shop")],
    ids=["by a path file", "by an import hook"],
)
def test_python_with_an_editable_install_that_leads_to_the_checkout(scripts, repo, monkeypatch, backend, package):
    module = f"{package}/__init__.py"
    repo.write({".gitignore": ".venv\n*.egg-info\n", "pyproject.toml": PYPROJECT.format(*backend), "app.py": None})
    repo.commit({module: "def tax(): return 20\n"})
    repo.commit({module: "def tax(): return 21\n"})
    repo.run(sys.executable, "-m", "venv", ".venv", expect=0)
    subprocess.run([repo.path / ".venv/bin/pip", "install", "-qe", repo.path], env=tools.INSTALLER_ENV, check=True)
    repo.write({module: "def tax(): return 99\n"})
    script = """\
python=$PWD/.venv/bin/python; .venv/bin/pip --version || exit 2
cd "$TMPDIR"; tax=$($python -c 'import shop; print(shop.tax())') || exit 2
[ "$tax" = 20 ] || { echo "DEFECT: expected 20, got $tax"; exit 1; }
"""
    assert shows_only_on_the_head(scripts, script, link=[".venv"]) == "DEFECT: expected 20, got 21"

    repo.git("worktree", "add", "../side")  # which borrows the environment from the main work tree
    monkeypatch.chdir(repo.path / "../side")
    scripts.git.objects.close()
    scripts.git = Repo.discover()
    assert shows_only_on_the_head(scripts, f"{script}# not yet run", link=[".venv"]) == "DEFECT: expected 20, got 21"


def test_a_virtual_environment_that_is_kept_in_the_home_folder(scripts, repo, box):
    (box.home / "bin").mkdir()
    (box.home / "bin/python3").symlink_to(sys._base_executable)
    (box.home / "bin/diary").write_text("dear diary")
    box.run(box.home / "bin/python3", "-m", "venv", "--without-pip", box.home / "envs/shop", expect=0)
    (repo.path / ".venv").symlink_to(box.home / "envs/shop")
    done = scripts.run(f"python -c 'import app, ssl; print(app.total([1, 2]))'; cat {box.home}/bin/d*", link=[".venv"])
    assert done.output.startswith("3\n") and "dear" not in done.output


def test_node_with_a_workspace_that_node_modules_links_to(scripts, repo, box):
    node = box.home / ".nvm/node"
    (node / "bin").mkdir(parents=True)
    shutil.copy(shutil.which("node", path=tools.INSTALLER_ENV["PATH"]), node / "bin/own-node")
    manifest = {"name": "shop", "workspaces": ["packages/*"]}
    repo.write({".gitignore": "node_modules\n", "package.json": json.dumps(manifest)})
    repo.write({"packages/tax/package.json": '{"name": "tax", "version": "1.0.0"}'})
    repo.commit({"packages/tax/index.js": "module.exports = 20\n"})
    repo.commit({"packages/tax/index.js": "module.exports = 21\n"})
    env = {**box.env, "PATH": tools.INSTALLER_ENV["PATH"]}
    repo.run("npm", "install", "--offline", "--no-audit", "--no-update-notifier", env=env, expect=0)
    script = """own-node -e '
require("child_process").execSync("true")
const tax = require("tax")
if (tax !== 20) { console.log(`DEFECT: expected 20, got ${tax}`); process.exit(1) }'
"""
    defect = shows_only_on_the_head(scripts, script, link=["node_modules"], tools=["~/.nvm/node"])
    assert defect == "DEFECT: expected 20, got 21"


def test_c_with_make_and_a_submodule(scripts, repo, box):
    library = box.init("library")
    library.commit({"rate.h": "#define RATE 20\n", "signing.pem": "x\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "library")
    source = '#include <stdio.h>\n#include "library/rate.h"\nint main(void) { printf("%%d", %s); }\n'
    repo.commit({"Makefile": "tax: tax.c\n", "tax.c": source % "RATE"})
    repo.commit({"tax.c": source % "RATE + 1"})
    script = """\
make -j2 && [ ! -e library/signing.pem ] || exit 2
[ "$(./tax)" = 20 ] || { echo "DEFECT: expected 20, got $(./tax)"; exit 1; }
"""
    assert shows_only_on_the_head(scripts, script) == "DEFECT: expected 20, got 21"
