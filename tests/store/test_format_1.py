"""A store that format 1 wrote opens whole. The fixture is never regenerated."""

import json
import shutil

from tests.support.sandbox import FIXTURES


def test_its_runs_refusals_findings_overrides_and_trust_still_hold(box, repo):
    box.board("bob")
    box.script("bob", "reply('AGREE')")
    repo.commit({".panel.toml": '[[checks]]\nname = "t"\nrun = ["true"]\n'})
    repo.push(expect=0)
    shutil.copytree(FIXTURES / "store/format-1", repo.store)

    runs = json.loads(repo.panel("log", "--format", "json", expect=0).stdout)
    assert [run["outcome"] for run in runs] == ["blocked", "blocked", "pass"]
    assert "BUG refused" in repo.panel("show", "--format", "html", expect=0).stdout

    repo.git("switch", "-c", "refused")
    repo.stage({"a.py": "BUG refused\n"})
    assert (repo.review()["reason"], box.calls()) == ("disagree", 0)
    repo.git("switch", "-c", "accepted")
    repo.stage({"a.py": "BUG accepted\n"})
    assert [found["override"] for found in repo.review()["obstacles"]] == ["known"]
    assert box.calls() == 1  # the override was of another seat's refusal, so bob still reads it
    assert "claude" in repo.panel("review", "--board", "auto", "--fresh", expect=3).stdout
