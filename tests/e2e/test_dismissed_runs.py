import json

import pytest


@pytest.mark.slow
def test_every_view_knows_of_a_dismissal(box, repo):
    def view(*args):
        return json.loads(repo.panel(*args, "--format", "json", expect=0).stdout)

    box.board("ann")
    repo.git("switch", "-c", "feature")
    repo.commit({"a.py": "BUG\n", "b.py": "BUG\n"})
    blocked = repo.review(expect=1)["run"]
    repo.panel("dismiss", "F1", "--reason", "Intended", expect=0)
    assert [finding["state"] for finding in view("show")["findings"]] == ["dismissed", "open"]
    assert view("log", "--overridden") == []

    repo.panel("dismiss", "F2", "--later", "--reason", "Next week", expect=0)
    passed = repo.review(expect=0)
    assert (passed["reason"], passed["summary"]) == ("overridden", "1 finding dismissed and 1 deferred")
    assert [run["run"] for run in view("log", "--overridden")] == [passed["run"], blocked]

    counts = {"fixed": 0, "withdrawn": 0, "dismissed": 1, "deferred": 1, "open": 0}
    assert view("stats", "--since", "1h")["seats"][0]["findings"] == counts
    assert view("stats", "--since", "2999-01-01")["seats"] == []
