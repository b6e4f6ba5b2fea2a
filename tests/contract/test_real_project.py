"""A new user's first day, on a clone of a real project, with the real codex and claude on the board."""

import shutil

import pytest

from tests.support import tools
from tests.support.model_server import ModelServer, agree, calls_then, disagree
from tests.support.vendors import reading, vendor_seat

pytestmark = pytest.mark.slow

TIMED = "itsdangerous/timed.py"
CHECK, BROKEN = "if age > max_age:", "if age > max_age * 1000:"


@pytest.fixture
def clone(box):
    """A release of itsdangerous, made into a repository and cloned."""
    (package,) = tools.pip("itsdangerous==2.2.0").parent.glob("lib/*/site-packages/itsdangerous")
    upstream = box.init("upstream")
    shutil.copytree(package, upstream.path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    upstream.commit({}, "Release 2.2.0")
    origin = box.clone(upstream.path, "origin.git", "--bare")
    repo = box.clone(origin.path, "clone")
    repo.origin = origin
    return repo


def watchful(harness):
    """A model that opens the file in the snapshot, and refuses while tokens outlive their age."""

    def judge(request):
        if BROKEN in request.tool_results[0]:
            return disagree(request, TIMED, 141, "Expired tokens are accepted")
        return agree(request)

    return calls_then([reading(harness, f"tree/{TIMED}")], judge)


def rewrite(repo, old, new, message):
    source = (repo.path / TIMED).read_text()
    assert old in source
    return repo.commit({TIMED: source.replace(old, new)}, message)


def verdicts(repo):
    return {leg["seat"]: leg["verdict"] for leg in repo.last()["legs"]}


@pytest.mark.parametrize(("gate", "dissenter", "other"), [("push", "codex", "claude"), ("merge", "claude", "codex")])
def test_one_dissenting_seat_stops_it_until_the_fix(box, clone, gate, dissenter, other):
    def land():
        if gate == "push":
            return clone.push("origin", "expiry:main")
        clone.git("switch", "main")
        return clone.run("git", "merge", "--no-ff", "--no-edit", "expiry")

    def main():
        return (clone.origin if gate == "push" else clone).git("show", f"main:{TIMED}")

    with ModelServer(watchful(dissenter)) as strict, ModelServer(agree) as lenient:
        box.board(vendor_seat(box, dissenter, strict), vendor_seat(box, other, lenient), min_vendors=2)
        clone.panel("install", expect=0)
        before = main()
        clone.git("switch", "-c", "expiry")
        rewrite(clone, CHECK, BROKEN, "Allow for slow clocks\n\nAcceptance: an expired token is refused")

        blocked = land()

        assert blocked.returncode == 1
        assert f"{TIMED}:141" in blocked.stderr
        assert "Expired tokens are accepted" in blocked.stderr
        assert verdicts(clone) == {dissenter: "DISAGREE", other: "AGREE"}
        assert "an expired token is refused" in lenient.requests[0].text
        assert main() == before

        if gate == "merge":
            clone.git("merge", "--abort")
            clone.git("switch", "expiry")
        rewrite(clone, BROKEN, "if age > max_age + 1:", "Allow one second only")

        passed = land()

        assert passed.returncode == 0, passed.stderr
        assert verdicts(clone) == {dissenter: "AGREE", other: "AGREE"}
        assert "if age > max_age + 1:" in main()
