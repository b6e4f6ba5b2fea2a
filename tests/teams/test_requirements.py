"""Each way in which a receipt can be weaker than the policy."""

import msgspec
import pytest
from msgspec.structs import replace

from panelkit.config.layers import merge
from panelkit.model.errors import ConfigError
from panelkit.spawn.seats import Seat
from panelkit.teams.judge import Requirements
from panelkit.teams.receipt import SUBJECT, Accepted, Receipt, seated
from tests.support.sandbox import FIXTURES

CODEX = {"harness": "codex", "model": "gpt-6", "effort": "high"}
CLAUDE = {"harness": "claude"}
STORED = (FIXTURES / "teams/receipt-1.txt").read_bytes()
SAMPLE = msgspec.json.decode(STORED.removeprefix(SUBJECT), type=Receipt)


def held(table, verdict="AGREE", **answer):
    return replace(seated(Seat(**table)), verdict=verdict, **answer)


def accepted(obstacle, about=None):
    return [Accepted(obstacle=obstacle, about=about, text="", reason="why", who="")]


def shortfall(seats, policy=None, claude=CLAUDE, **fields):
    settings = merge([{"board": "team", "boards": {"team": {"seats": [CODEX, claude]}}, **(policy or {})}])
    patterns = {"exclude": list(settings.exclude), "private": list(settings.private)}
    receipt = replace(SAMPLE, **{"seats": seats, "overrides": [], "criteria": 0, **patterns, **fields})
    return Requirements(settings, git=None).shortfall(receipt, [])


def holds(new, old):
    """Whether new JSON says all that the old did."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


BOTH = [held(CODEX), held(CLAUDE)]


def test_the_first_format_still_reads_and_its_fields_are_still_written():
    stored, written = (msgspec.json.decode(text.removeprefix(SUBJECT)) for text in (STORED, SAMPLE.message()))
    assert SAMPLE.message().startswith(SUBJECT)
    assert holds(written, stored)
    assert seated(Seat("codex", lens="security")).setup == SAMPLE.seats[0].setup


@pytest.mark.parametrize(
    ("codex", "problem"),
    [
        (held({**CODEX, "model": "gpt-6-mini"}), "codex used the model gpt-6-mini"),
        (held({**CODEX, "model": None}), "codex used the model of its CLI"),
        (held({**CODEX, "effort": "low"}), "codex ran at effort low"),
        (held({**CODEX, "vendor": "house"}), "codex had the vendor house"),
        (held({**CODEX, "proof": False}), "codex gave no proof of reading"),
        (held({**CODEX, "lens": "typos only"}), "codex had another lens"),
        (held({**CODEX, "args": ["-m", "cheap"]}), "codex had another args"),
        (held({"harness": "command", "command": ["yes"], "name": "codex"}), "codex used the harness command"),
        (held(CODEX, fallback="gemini"), "codex was replaced by gemini"),
        (held(CODEX, None, outage=True), "codex gave no answer"),
        (held(CODEX, "DISAGREE", refuses=True), "codex said DISAGREE"),
        (held(CODEX, refuses=True), "codex said AGREE"),
        (held({"harness": "gemini"}), "it lacks the seat codex"),
    ],
)
def test_a_weaker_seat_is_named(codex, problem):
    assert problem in shortfall([codex, held(CLAUDE)])


def test_a_stronger_board_counts_under_any_names_and_in_any_order():
    stronger = [
        held({**CLAUDE, "model": "opus"}),
        held({"harness": "gemini"}),
        held({**CODEX, "effort": "max", "name": "x"}),
    ]
    assert shortfall(stronger) is None


def test_one_seat_cannot_stand_for_two():
    assert "lacks the seat" in shortfall([held(CODEX)], claude=CODEX)


def test_the_policy_decides_what_is_optional_and_who_may_stand_in():
    away = [held(CODEX), held(CLAUDE, None, outage=True)]
    assert shortfall(away, claude={**CLAUDE, "optional": True}) is None
    assert "1 vendor answered, of 2" in shortfall(away, {"min_vendors": 2}, {**CLAUDE, "optional": True})
    stood_in = [held(CODEX), held(CLAUDE, fallback="gemini", vendor="google")]
    assert shortfall(stood_in, claude={**CLAUDE, "fallback": "gemini"}) is None


def test_strict_is_judged_by_the_verdicts():
    partly = [held(CODEX, "PARTIALLY AGREE"), held(CLAUDE)]
    assert shortfall(partly) is None
    assert "codex said PARTIALLY AGREE" in shortfall(partly, {"strict": True})


def test_a_seat_whose_objection_stands_on_the_protected_branch_too_does_not_refuse():
    seats = [held(CODEX, "DISAGREE"), held(CLAUDE)]
    assert shortfall(seats) is None
    assert shortfall(seats, {"strict": True}, strict=True) is None


def test_an_override_excuses_only_what_it_accepted():
    refused = [held(CODEX, "DISAGREE", refuses=True), held(CLAUDE)]
    assert shortfall(refused, overrides=accepted("disagree", "codex")) is None
    assert shortfall(refused, overrides=accepted("disagree", "claude"))
    assert "lacks the seat claude" in shortfall(refused[:1], overrides=accepted("disagree", "codex"))
    assert shortfall([held(CODEX, None), held(CLAUDE)], overrides=accepted("leg", "codex")) is None
    assert shortfall([], overrides=accepted("too_large")) is None
    checked = {"checks": [{"name": "lint", "run": ["ruff"]}]}
    assert "check lint" in shortfall([], checked, overrides=accepted("too_large"))
    assert shortfall(BOTH, checked, overrides=accepted("check", "lint")) is None


def test_notes_and_guidelines_cannot_be_switched_off():
    assert "acceptance criteria" in shortfall(BOTH, {"require_notes": True})
    assert shortfall(BOTH, {"require_notes": True}, criteria=1) is None
    assert "guidelines in REVIEW.md" in shortfall(BOTH, guidelines=[])


def test_a_receipt_of_the_first_release_counts_under_the_wider_default_for_guidelines():
    assert SAMPLE.guidelines == ["REVIEW.md"]
    assert shortfall(BOTH) is None
    assert "**/AGENTS.md" in shortfall(BOTH, files=["a newer receipt lists its files"])
    assert "guidelines in AGENTS.md" in shortfall(BOTH, {"guidelines": ["REVIEW.md", "AGENTS.md"]})


def test_a_built_in_board_asks_for_vendors_and_effort():
    assert shortfall(BOTH, {"board": "auto"}) is None
    assert "of 2 needed" in shortfall(BOTH[:1], {"board": "auto"})
    assert shortfall(BOTH[:1], {"board": "auto", "min_vendors": 1}) is None
    assert "0 vendors answered at effort max or more, of 3" in shortfall(BOTH, {"board": "code-review"})
    with pytest.raises(ConfigError, match="does not define it"):
        shortfall(BOTH, {"board": "private"})
