"""Prints the results of looking after a store: checks, jobs, tokens and consolidation."""

from collections.abc import Sequence

from thoughtline import records
from thoughtline.interfaces.cli.output import folders
from thoughtline.interfaces.cli.output.thoughts import (
    notice,
    preview,
    problems,
    readable,
    undo_hint,
)
from thoughtline.interfaces.cli.output.topics import filing
from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import SHORT_ID, Consolidation, Review


def backfill(result: records.Backfill) -> None:
    if result.model is None:
        say("No embedding model is set, so there is nothing to embed.")
    elif result.dry_run:
        say(f"Thoughts without vectors of {result.model}: {result.missing:,}.")
    else:
        say(f"Embedded {result.embedded:,} of {result.missing:,} thoughts with {result.model}.")
    problems("Failed", result.failed)
    notice(result.stopped)


def maintenance(result: records.Maintenance) -> None:
    for each in result.folders:
        folders.sync(each)
    if result.scrubbed:
        say("Finished an interrupted erase.")
    backfill(result.backfill)
    filing(result.filing)
    if result.promoted:
        say(f"Topics that became canonical: {result.promoted:,}.")
    if result.indexed:
        say(f"Sent {result.indexed:,} thoughts to Typesense.")
    notice(result.notice)


def checks(results: Sequence[records.Check]) -> None:
    print_table(None, ((check.name, check.status, check.detail) for check in results))


def drift(result: records.Drift) -> None:
    for difference in result.differences:
        say(difference)
    if result.differences and not result.repaired:
        say("Run it without --dry-run to repair that.")
    else:
        state = "was rebuilt" if result.repaired else "agrees with the store"
        say(f"Collection {result.collection} {state}. Documents: {result.documents:,}.")


def revoked(token: records.Token) -> None:
    tokens([token])


def tokens(listed: Sequence[records.Token]) -> None:
    if not listed:
        return warn("No tokens. `thoughtline tokens create NAME` makes one.")
    rows = (
        (t.name, readable(t.created_at), "revoked" if t.revoked_at else "valid", _reach(t))
        for t in listed
    )
    return print_table(["name", "created", "state", "rights"], rows)


def new_token(token: records.Token) -> None:
    """Print a new token. Only its secret goes to standard output, so that a script can read it."""
    warn(f"{token.name}: {_reach(token)}. Keep this token; it is not shown again.")
    say(token.secret)


def jobs(report: records.JobReport) -> None:
    for text in (*report.warnings, report.notice):
        notice(text)
    schedules(report.schedules)
    if report.jobs:
        say("")
        rows = ((j.id[:SHORT_ID], j.name, j.attempts, _state(j)) for j in report.jobs)
        print_table(["job", "name", "attempts", "status"], rows)
    if any(job.status == "failed" for job in report.jobs):
        say("`thoughtline jobs retry ID` queues a failed job again.")
    if report.runs:
        say("")
        print_table(["started", "took", "name", "by", "status"], map(_run, report.runs))
    if report.reviews:
        say("")
        print_table(["reviews", "by status"], ((k, readable(n)) for k, n in report.reviews.items()))


def schedules(listed: Sequence[records.Schedule]) -> None:
    rows = (
        (s.name, f"{s.every_seconds // 60} min", s.driver, readable(s.last_at or "never"))
        for s in listed
    )
    print_table(["schedule", "every", "driver", "last queued"], rows)


def job(job: records.Job) -> None:
    say(f"Job {job.id[:SHORT_ID]} ({job.name}): {_state(job)}")


def _state(job: records.Job) -> str:
    state = f"queued for {readable(job.due_at)}" if job.due_at else job.status
    return f"{state}. Last error: {job.error}" if job.error else state


def _run(run: records.Run) -> tuple[str, ...]:
    took = f"{(run.finished_at - run.started_at).total_seconds():.1f} s" if run.finished_at else ""
    status = f"{run.status}: {run.error}" if run.error else run.status
    return readable(run.started_at), took, run.name, run.worker, status


def _reach(token: records.Token) -> str:
    where = "all projects" if token.projects is None else ", ".join(token.projects)
    return f"{token.rights} in {where}{' and the global scope' * token.write_global}"


def _table(reviews: Sequence[Review]) -> None:
    def describe(review: Review) -> str:
        sides = ("a", review.a, review.a_text), ("b", review.b, review.b_text)
        lines = [
            f"{side} {id[:SHORT_ID]} {preview(text)}" + " [newer]" * (side == review.newer)
            for side, id, text in sides
        ]
        opinion = f"{review.judge}: {review.verdict or 'unsure'}. {review.reason or ''}"
        stays = [f"stays: {review.survivor[:SHORT_ID]}"] if review.survivor else []
        return "\n".join([*lines, opinion.strip(), *stays])

    rows = ((r.id[:SHORT_ID], r.kind, r.status, describe(r)) for r in reviews)
    print_table(["review", "kind", "status", "thoughts"], rows)


def reviews(reviews: Sequence[Review]) -> None:
    if not reviews:
        return warn("No reviews.")
    _table(reviews)
    if any(review.status == "open" for review in reviews):
        warn("Settle one with `review resolve ID merge|replace|keep_a|keep_b|keep_both`.")
        warn("Settle several with `review resolve-many VERDICT ID...`, or with `--every open`.")
    return None


def consolidation(result: Consolidation) -> None:
    notice(result.notice)
    if result.reviews:
        _table(result.reviews)
    say(
        f"Examined: {result.examined:,}. Merged: {result.merged:,}. Replaced: {result.replaced:,}."
        f" Left open: {result.opened:,}."
        + f" Kept both: {result.kept:,}. LLM calls: {result.llm_calls:,}." * bool(result.llm_calls)
        + f" False reviews withdrawn: {result.withdrawn:,}." * bool(result.withdrawn)
    )
    if result.dry_run:
        say("This was a dry run, and nothing has changed.")
    undo_hint(result.change_id)


def resolved_reviews(result: records.ResolvedReviews) -> None:
    for id, why in result.skipped.items():
        warn(f"Skipped {id[:SHORT_ID]}: {why}")
    say(f"Settled: {len(result.settled):,}. Skipped: {len(result.skipped):,}.")
    undo_hint(result.change_id)


def review(review: Review) -> None:
    _table([review])
