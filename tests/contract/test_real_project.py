"""A new user's first day, on a clone of a real project, with the real codex and claude on the board."""

import json
import shutil

import pytest

from tests.support import tools
from tests.support.model_server import ModelServer, agree, calls_then, disagree
from tests.support.sandbox import toml_file
from tests.support.vendors import KEY, install, reading, vendor_seat

pytestmark = pytest.mark.slow

TIMED = "itsdangerous/timed.py"
CHECK, BROKEN = "if age > max_age:", "if age > max_age * 1000:"
PICTURE = bytes(range(256)) * 8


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


def set_up_gateways(box, for_claude, for_codex):
    """The two CLIs as a company hands them out. Any other host is turned away."""
    provider = {"name": "Company", "base_url": f"{for_codex.url}/v1", "env_key": "COMPANY_KEY"}
    files = {
        ".claude/settings.json": json.dumps(
            {"env": {"ANTHROPIC_BASE_URL": for_claude.url}, "apiKeyHelper": f"echo {KEY}-claude"}
        ),
        ".codex/config.toml": toml_file({"model_provider": "company", "model_providers": {"company": provider}}),
    }
    for name, text in files.items():
        (box.home / name).parent.mkdir()
        (box.home / name).write_text(text)
    install(box, "claude")
    install(box, "codex")
    box.env |= {"COMPANY_KEY": f"{KEY}-codex", **for_codex.fence}


def test_with_lfs_and_gateways_and_no_configuration_of_ours(box, clone):
    (box.bin / "git-lfs").symlink_to(tools.conda("git-lfs") / "git-lfs")
    clone.git("lfs", "install")
    clone.git("lfs", "track", "*.png")
    clone.commit({"docs/logo.png": PICTURE}, "Add the logo")
    clone.push(expect=0)
    repo = box.clone(clone.origin.path, "newcomer")
    before = clone.origin.git("rev-parse", "main")

    with ModelServer(watchful("claude")) as for_claude, ModelServer(watchful("codex")) as for_codex:
        set_up_gateways(box, for_claude, for_codex)
        assert "`auto` now means codex and claude" in repo.panel("install", expect=0).stdout
        diagnosis = repo.panel("doctor", expect=0).stdout
        assert f"endpoint: {for_claude.url}\n" in diagnosis
        assert f"endpoint: {for_codex.url}/v1\n" in diagnosis
        assert for_claude.requests == for_codex.requests == []
        repo.write({"docs/expiry.png": PICTURE[::-1]})
        rewrite(repo, CHECK, BROKEN, "Allow for slow clocks")

        blocked = repo.push(expect=1)

        assert "Expired tokens are accepted" in blocked.stderr
        assert verdicts(repo) == {"codex": "DISAGREE", "claude": "DISAGREE"}
        assert clone.origin.git("rev-parse", "main") == before
        rewrite(repo, BROKEN, "if age > max_age + 1:", "Allow one second only")

        repo.push(expect=0)

    assert verdicts(repo) == {"codex": "AGREE", "claude": "AGREE"}
    for name, gateway in {"claude": for_claude, "codex": for_codex}.items():
        assert {request.key for request in gateway.requests} == {f"{KEY}-{name}"}
        assert BROKEN in gateway.requests[0].text
        assert "if age > max_age + 1:" in gateway.requests[-1].text
    assert for_codex.turned_away == []
    fresh = box.clone(clone.origin.path, "fresh")
    assert (fresh.path / "docs/logo.png").read_bytes() == PICTURE
    assert (fresh.path / "docs/expiry.png").read_bytes() == PICTURE[::-1]
    assert "if age > max_age + 1:" in (fresh.path / TIMED).read_text()
