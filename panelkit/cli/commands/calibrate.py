"""git panel calibrate"""

import sys
from pathlib import Path

import click

from panelkit.assist.calibrate import Calibrator, print_calibration
from panelkit.assist.samples import FORMS, Sample, drawn_samples, listed_samples
from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.agent_limits import refuse_agent
from panelkit.git.repo import Repo
from panelkit.model.decision import EXIT_CODES
from panelkit.model.errors import UsageError
from panelkit.model.texts import read_text
from panelkit.model.words import count
from panelkit.report.escape import plain
from panelkit.report.phrases import optional
from panelkit.report.progress import Progress

EACH = 10


@click.command("calibrate")
@click.argument("labels", metavar="[LIST]", type=options.FILE, required=False)
@click.option(
    "--sample", type=click.IntRange(1, 1000), metavar="N", help=f"Draw N changes of each label.  [default: {EACH}]"
)
@click.option("--dry-run", is_flag=True, help="Print the labelled changes as a LIST, and call nobody.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before spending.")
@click.option("--fresh", is_flag=True, help="Ask again, even where there is an answer.")
@options.reviewers
@options.formats("json")
def command(
    labels: Path | None,
    sample: int | None,
    dry_run: bool,
    yes: bool,
    fresh: bool,
    reviewers: options.Reviewers,
    format: str,
) -> int:
    """Measure how many bugs, and how many other changes, each seat blocks.

    LIST has lines such as `block v1.2..a1b2c3d` and `pass 9f8e7d6`. Without one, the bugs are the commits that this
    branch's later messages blame or revert. It asks before it spends, and goes on where an earlier call stopped.

    \b
    Examples:
      git panel calibrate --board code-review
      git panel calibrate --sample 30 --dry-run > labels.txt
      git panel calibrate labels.txt --yes --format json
    """
    if labels and sample:
        raise UsageError("--sample and a list do not go together", "Give one or the other.")
    config = reviewers.load_config(Repo.discover())
    if fresh:
        refuse_agent(config.repo, "use --fresh", reviewers.config_file)
    context = reviewers.context(config, fresh=fresh)
    with context.progress as progress:
        if labels:
            samples = listed_samples(config.repo, read_text(labels), str(labels))
        else:
            samples = _draw(config.repo, sample or EACH, progress)
        calibrator = Calibrator(context, samples, dry_run=dry_run)
        progress.say(_size_of_the_job(calibrator, len(context.seats)))
        if dry_run:
            for trial in calibrator.trials:
                click.echo(plain(f"{trial.label:5} {trial.what}{optional('  # {}', trial.note)}"))
            return 0
        if calibrator.calls and not yes and not (sys.stdin.isatty() and click.confirm("Go ahead?", err=True)):
            raise UsageError("nobody was asked", "To make these calls without a question, add --yes.")
        result = calibrator.run(drawn=not labels)
    if format == "json":
        print_json(result)
    else:
        print_calibration(result, sys.stdout)
    return 0 if result.complete else EXIT_CODES["incomplete"]


def _size_of_the_job(calibrator: Calibrator, seats: int) -> str:
    labels = [trial.label for trial in calibrator.trials]
    text = f"{count(labels.count('block'), 'bug')} and {count(labels.count('pass'), 'other change')}, "
    text += f"{count(seats, 'seat')}: {count(calibrator.calls, 'call')} to make, "
    text += f"which send about {calibrator.tokens:,} tokens"
    if calibrator.reused:
        text += f"; {count(calibrator.reused, 'answer')} kept from before"
    return text


def _draw(repo: Repo, each: int, progress: Progress) -> list[Sample]:
    progress.say("drawing changes from the history, whose labels are approximate")
    samples = drawn_samples(repo, each)
    if not samples:
        raise UsageError("this history has no small commit that changes code", f"Give a list. {FORMS}")
    named = sum(one.label == "block" and one.form == "whole" for one in samples)
    if fixes := sum(one.form == "revert" for one in samples):
        progress.say(
            f"too few regressions are named in commit messages ({named} of {each}), "
            f"so falling back to {count(fixes, 'reversed fix', 'reversed fixes')}"
        )
    return samples
