"""Prints the results of imports, exports and conversations."""

from collections.abc import Mapping

from thoughtline import records
from thoughtline.interfaces.cli.output.thoughts import notice, problems, undo_hint
from thoughtline.interfaces.cli.terminal import print_table, say
from thoughtline.records import SHORT_ID

_CHATS = {"chatgpt", "claude-ai", "claude-code", "codex", "gemini-cli", "opencode", "messages"}
_COUNTED = {
    "observe": "new turns",
    "rewind": "turns taken back",
    "reflect": "drawn out",
    "triage": "weighed",
    "promote": "promoted",
}


def imported(result: records.Import) -> None:
    problems("Warning", result.warnings)
    problems("Skipped", result.skipped)
    counts = {
        "Files": f"{result.files:,} ({', '.join(result.formats) or 'none read'})",
        "Would add" if result.dry_run else "Added": f"{result.added:,}",
        "Already known": f"{result.known:,}",
    }
    others = {
        "Superseded": result.superseded,
        "No longer in their note": result.expired,
        "Updated": result.updated,
        "Records of plugins": result.records,
    }
    counts |= {name: f"{count:,}" for name, count in others.items() if count}
    say(" ".join(f"{name}: {count}." for name, count in counts.items()))
    _left_out(result.left_out)
    if result.unembedded:
        say(
            f"Without a vector, and found by words alone: {result.unembedded:,}."
            " A running server or worker embeds them, and so does `thoughtline backfill`."
        )
    if result.dry_run:
        say("This was a dry run, so nothing has changed.")
    elif result.added and _CHATS & result.formats.keys():
        say("`thoughtline reflect` draws decisions and preferences out of these conversations.")
    undo_hint(result.change_id)


def exported(result: records.Export) -> None:
    say(f"Wrote {result.path}: {_listed(result.counts) or 'nothing'}.")
    notice(result.notice)


def backed_up(result: records.Copy) -> None:
    say(f"Wrote {result.destination}, and verified it. Thoughts: {result.rows['thoughts']:,}.")


def copied(result: records.Copy) -> None:
    print_table(["table", "rows"], ((name, f"{count:,}") for name, count in result.rows.items()))
    say(f"Copied to {result.destination}, and verified. Point `db` at it; the source is unchanged.")


def observation(result: records.Observation) -> None:
    problems("Skipped", result.skipped)
    steps = (
        (step.name, (step.change_id or "none")[:SHORT_ID], f"{step.count:,} {_COUNTED[step.name]}")
        for step in result.steps
    )
    print_table(["step", "change", "result"], steps)
    _left_out(result.left_out)
    if result.thoughts:
        say("")
        rows = ((t.id[:SHORT_ID], t.kind, _standing(t), t.content) for t in result.thoughts)
        print_table(["thought", "kind", "stands", "content"], rows)
    if opened := sum(review.status == "open" for review in result.reviews):
        say(f"\nPossible duplicates or conflicts: {opened:,}. `thoughtline review` shows them.")
    notice(result.notice)


def _standing(thought: records.Thought) -> str:
    if thought.superseded_by or thought.archived:
        return "superseded" if thought.superseded_by else "archived"
    if thought.stage in (None, "promoted"):
        return "in the brief"
    return "unconfirmed" if thought.confidence is None or thought.confidence < 0.5 else "a detail"


def _left_out(counts: Mapping[str, int]) -> None:
    if counts:
        say(f"Left out: {_listed(counts)}.")


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())
