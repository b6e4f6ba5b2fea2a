"""Neither a rule nor a pause lifts the findings of a seat that it keeps from a change."""

from dataclasses import replace

from panelkit.gate.review import Results, Review, path_digest
from panelkit.model.change import raw_paths
from panelkit.model.decision import Obstacle
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.model.words import listed


def with_objecting_seats(review: Review) -> Review:
    """The review with each seat that has an open blocking finding about this change, whatever its files' boards."""
    if not review.router.follows_rules:
        return review
    objectors: set[str] = set()
    for tracked in _findings_about(review, review.ledger.at_start):
        objectors.update(seat for seat in tracked.holders if tracked.is_blocking_for(seat))
    if objectors <= {seat.name for seat in review.context.seats}:
        return review
    return replace(review, context=review.router.context_for(raw_paths(review.change.entries), recalled=objectors))


def findings_of_paused_seats(review: Review, results: Results) -> Results:
    """They block until the seat is back to resolve them, or a person settles them."""
    if not review.context.choice.paused or results.ledger is None:
        return results
    refused_here = {finding.key for answer in results.refusals for finding in answer.blocking}
    earlier = [tracked for tracked in _findings_about(review, results.ledger) if refused_here.isdisjoint(tracked.keys)]
    for seat, _ in review.context.choice.paused:
        if ids := [tracked.finding.id for tracked in earlier if tracked.is_blocking_for(seat.name)]:
            text = f"{seat.name} is paused, and has not resolved {listed(ids)}"
            obstacle = Obstacle(reason="paused", key=f"paused:{seat.name}", text=text, seat=seat.name)
            results = results.with_obstacles(obstacle)
    return results


def _findings_about(review: Review, ledger: Ledger) -> list[TrackedFinding]:
    """The blocking findings in this change's files, edited or not, and those elsewhere that its files may cause."""
    paths = {entry.path for entry in review.change.entries}
    refused_paths = set(ledger.refused_paths)
    holds_refused_files = not refused_paths or not refused_paths.isdisjoint(review.path_digests)
    about = []
    for tracked in ledger.blocking:
        path = tracked.finding.path
        is_elsewhere = path is None or path_digest(path.encode()) not in refused_paths
        if path in paths or tracked.origin.tree == review.change.head or (is_elsewhere and holds_refused_files):
            about.append(tracked)
    return about
