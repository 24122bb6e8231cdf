"""Prints intents and their evidence."""

from collections.abc import Sequence

from thoughtline import records
from thoughtline.interfaces.cli.output.thoughts import notice, preview, readable, undo_hint
from thoughtline.interfaces.cli.terminal import print_table, say, warn

PRUNED_SHOWN = 20


def intents(listed: Sequence[records.Intent]) -> None:
    if not listed:
        return warn("No intents. `intents record` teaches one.")

    def phrase(each: records.Intent) -> str:
        notes = {"similarity": each.similarity, "followed": each.followed}
        notes["corrections"] = each.corrections
        said = readable({name: value for name, value in notes.items() if value})
        return preview(each.phrase) + f" [{said}]" * any(notes.values())

    rows = (
        (i.status, f"{i.weight:.2f}", f"{i.share:.0%}", i.count, i.capability, phrase(i))
        for i in listed
    )
    return print_table(["status", "weight", "share", "count", "capability", "phrase"], rows)


def answer(result: records.IntentAnswer) -> None:
    notice(result.notice)
    say(" ".join(filter(None, [result.decision, result.capability])))
    say(result.evidence.reason)


def explanation(result: records.IntentExplanation) -> None:
    answer(result)
    evidence, limits = result.evidence, result.evidence.thresholds
    if evidence.phrases:
        say("")
        intents(evidence.phrases)
    say(
        f"\nA shortcut takes a count of {limits.count}, a share of {limits.share:.0%} and a weight"
        f" of {limits.weight:g}. Weights halve in {limits.half_life_days:g} days."
    )
    if evidence.similarities:
        say(
            f"A suggestion takes a similarity of {limits.similarity}, and a score that leads by"
            f" {limits.margin}.\n"
        )
        near = evidence.similarities.items()
        print_table(
            ["score", "similarity", "capability"],
            ((f"{evidence.scores[name]:.4f}", f"{each:.4f}", name) for name, each in near),
        )
    if result.events:
        say("")
        rows = (
            (readable(e.at), e.actor, e.kind, e.capability, preview(e.phrase))
            for e in result.events
        )
        print_table(["time", "actor", "event", "capability", "phrase"], rows)


def learned(result: records.Learned) -> None:
    notice(result.notice)
    if result.intent:
        intents([result.intent])


def pruned(result: records.Pruned) -> None:
    notice(result.notice)
    if result.intents:
        intents(result.intents[:PRUNED_SHOWN])
    is_dry = result.intents and not result.change_id
    say(f"{'Would be dropped' if is_dry else 'Dropped'}: {len(result.intents):,}.")
    undo_hint(result.change_id)


def capabilities(result: records.Capabilities) -> None:
    rows = [("registered", id) for id in result.registered]
    rows += [("removed", id) for id in result.removed]
    if not rows:
        return warn("None is registered, so whatever was recorded may be proposed.")
    print_table(None, rows)
    return undo_hint(result.change_id)


def exported(result: records.IntentExport) -> None:
    say(f"Wrote {result.path}. Intents: {result.intents:,}. Events: {result.events:,}.")


def imported(result: records.IntentImport) -> None:
    notice(result.notice)
    say(f"Events added: {result.added:,}. Already known: {result.known:,}.")
    undo_hint(result.change_id)
