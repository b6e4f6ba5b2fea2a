import io

from panelkit.model.decision import Obstacle, Override
from panelkit.report.stats import SeatStats, compute, print_stats
from panelkit.report.terminal import print_log
from tests.report.samples import blocked, change, leg, passed


def refused(name, *legs):
    obstacles = [
        Obstacle(reason="disagree", key=f"no:{one.seat}", text="", seat=one.seat) for one in legs if one.refuses
    ]
    return blocked(run=name, change=change(id=name), legs=list(legs), obstacles=obstacles)


def override(decision):
    return Override(
        change=decision.change.id, run=decision.run, time="", who="T", reason="ok", accepted=decision.obstacles
    )


ALONE = refused("alone", leg("wolf", "DISAGREE", seconds=10, input_tokens=9000, output_tokens=3000), leg("calm"))
RUNS = [
    ALONE,
    refused("alone", leg("wolf", "DISAGREE", reused=True, input_tokens=9000), leg("calm", reused=True)),
    refused("both", leg("wolf", "DISAGREE", seconds=20, cost_usd=0.25), leg("calm", "DISAGREE")),
    refused("outage", leg("wolf", "DISAGREE", seconds=60), leg("calm", None, status="TIMEOUT", seconds=600)),
    refused("fast", leg("wolf", refuses=True, seconds=30), leg("calm", None, status="ERROR", cause="cancelled")),
    passed(change=change(kind="question"), legs=[leg("wolf", None), leg("guest", None)]),
]


def test_each_answer_counts_once_and_advice_not_at_all():
    stats = compute(RUNS, [override(ALONE)])
    assert (stats.runs, stats.questions, stats.calls, stats.calls_saved) == (5, 1, 7, 2)
    assert stats.outcomes == {"pass": 0, "blocked": 5, "incomplete": 0}
    calm, wolf = stats.seats
    assert wolf == SeatStats(
        seat="wolf",
        asked=4,
        calls=4,
        blocked=4,
        blocked_alone=1,
        overridden=1,
        failed=0,
        reused=1,
        median_seconds=25,
        seconds=120,
        input_tokens=9000,
        output_tokens=3000,
        cost_usd=0.25,
    )
    assert (calm.asked, calm.blocked, calm.overridden, calm.failed, calm.median_seconds) == (3, 1, 0, 1, 31)
    assert calm.input_tokens is None


def test_the_table(sealed):
    stream = io.StringIO()
    print_stats(compute(RUNS, [override(ALONE)]), stream)
    assert stream.getvalue().splitlines()[:7] == [
        "5 runs: 5 blocked",
        "",
        "seat  asked  blocked   alone    overridden  failed   time  tokens  cost",
        "calm  3      1 (33%)   0        0           1 (33%)  31s   -       -",
        "wolf  4      4 (100%)  1 (25%)  1 (25%)     0        25s   12k     $0.25",
        "",
        "7 calls made, 2 saved by reuse.",
    ]


def test_a_seat_that_was_only_reused_has_no_shares(sealed):
    stream = io.StringIO()
    print_stats(compute(RUNS[1:2], []), stream)
    assert "wolf  0      0" in stream.getvalue()


def test_the_log_shows_who_overrode_what(sealed):
    stream = io.StringIO()
    print_log([ALONE], [override(ALONE)], stream)
    assert stream.getvalue().splitlines() == [
        "alone  blocked  2 commits to origin/feature: codex disagrees",
        "                overridden by T: ok",
    ]
