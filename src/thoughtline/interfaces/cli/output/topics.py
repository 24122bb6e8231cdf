"""Prints the taxonomy and its reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from thoughtline import records
from thoughtline.interfaces.cli.output.thoughts import (
    notice,
    preview,
    problems,
    readable,
    undo_hint,
)
from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import SHORT_ID

PROBLEMS_SHOWN = 10


def tree(nodes: Sequence[records.TopicNode]) -> None:
    if not nodes:
        return warn(
            "No thought has a topic here. Capture with --topic, or run `thoughtline maintain`."
            " `topics concepts` also has the topics without thoughts."
        )
    from thoughtline.text.paths import lineage

    shown = {node.path for node in nodes}

    def name(node: records.TopicNode) -> str:
        above = [path for path in lineage(node.path)[:-1] if path in shown]
        mark = " [canonical]" * (node.status == "canonical")
        return "  " * len(above) + node.path.removeprefix(f"{above[-1]}:" if above else "") + mark

    return print_table(["thoughts", "topic"], ((f"{n.total:>8,}", name(n)) for n in nodes))


def concepts(listed: Sequence[records.Concept]) -> None:
    if not listed:
        return warn("No concepts.")
    rows = (("category" if c.path is None else c.status, c.path or c.id) for c in listed)
    return print_table(["status", "concept"], rows)


@dataclass(frozen=True, slots=True)
class ConceptWithPaths(records.Concept):
    paths: dict[str, str | None] = field(hash=False)
    """The paths of the concept's broader, narrower and related concepts, by id."""


def concept(concept: ConceptWithPaths) -> None:
    values = {each.name: getattr(concept, each.name) for each in fields(records.Concept)}
    for name in ("broader", "narrower", "related"):
        values[name] = [concept.paths.get(id, id) for id in values[name]]
    print_table(None, ((name, readable(value)) for name, value in values.items() if value))


def pairs(listed: Sequence[records.TopicPair]) -> None:
    if not listed:
        return warn("No topics share two thoughts.")
    return print_table(["shared", "topics"], ((p.shared, f"{p.a}, {p.b}") for p in listed))


def refinement(result: records.Refinement) -> None:
    rows = [("merge", f"{m.topic} into {m.into}. {m.reason}") for m in result.merges]
    rows += [("orphan", path) for path in result.orphans]
    rows += [("fault", f"{fault.place}: {fault.reason}") for fault in result.faults]
    for p in result.far_apart:
        sides = (p.a, p.a_topic, p.a_text), (p.b, p.b_topic, p.b_text)
        lines = (f"{id[:SHORT_ID]} in {topic}: {preview(text, 120)}" for id, topic, text in sides)
        rows.append(("far apart", "\n".join(lines)))
    return print_table(None, rows) if rows else warn("Nothing to suggest.")


def summaries(listed: Sequence[records.WeeklySummary]) -> None:
    for each in listed:
        bands, sure = (
            readable({name: count for name, count in counts.items() if count})
            for counts in (each.confidence, each.category_confidence)
        )
        where = " (global)" * (each.project is None)
        say(f"Week of {each.week}, {each.category_id}{where}: {each.count:,} said ({bands})")
        if each.category_confidence:
            say(f"Confidence in the category: {sure}")
        say(f"{each.text}\n" if each.text else "")
    if not listed:
        warn("No summaries. `thoughtline maintain` writes those of the last twelve weeks.")


def health(report: records.Health) -> None:
    rows = {
        "thoughts": f"{report.total:,}",
        "with a category": f"{report.coverage:.0%}",
        "with a topic": f"{report.topic_coverage:.0%}",
        "categories by": readable({name: f"{part:.0%}" for name, part in report.sources.items()}),
        "versions": readable(report.versions),
        "drift": f"{report.drift:.0%}",
    }
    print_table(None, rows.items())
    for warning in report.warnings:
        warn(f"Warning: {warning}")


def snapshots(reports: Sequence[records.Health]) -> None:
    if not reports:
        return warn("No snapshots. `thoughtline maintain` keeps one for today.")
    rows = ((r.day, f"{r.total:,}", f"{r.coverage:.0%}", f"{r.drift:.0%}") for r in reports)
    return print_table(["day", "thoughts", "coverage", "drift"], rows)


def change(result: records.TaxonomyChange) -> None:
    if (each := result.concept) and each.path is None:
        say(f"The category {each.id} is also called: {readable(each.alt_labels) or 'nothing'}.")
    elif each:
        say(f"{each.path} is {'a ' * (each.status == 'candidate')}{each.status}.")
    else:
        say(f"The taxonomy is at version {result.taxonomy_version}.")
    if result.migrated:
        say(f"Thoughts migrated: {result.migrated:,}.")
    notice(result.notice)
    undo_hint(result.change_id)


def imported(result: records.SkosImport) -> None:
    cycles = [records.Problem(each[0], " < ".join([*each, each[0]])) for each in result.cycles]
    for label, found in {
        "Cycle": cycles,
        "Dangling": result.dangling,
        "Warning": result.warnings,
    }.items():
        problems(label, found[:PROBLEMS_SHOWN])
        if len(found) > PROBLEMS_SHOWN:
            warn(f"{label}: and {len(found) - PROBLEMS_SHOWN:,} more, which --json lists.")
    say(
        f"Concepts added: {result.added:,}. Updated: {result.updated:,}."
        f" Already known: {result.known:,}. Taxonomy version: {result.taxonomy_version}."
    )
    undo_hint(result.change_id)


def exported(result: records.SkosExport) -> None:
    say(f"Wrote {result.concepts:,} concepts to {result.path}.")


def filing(result: records.Filing) -> None:
    counts = {
        "LLM calls": result.llm_calls,
        "Waiting for the LLM": result.waiting,
        "Given up by the LLM": result.failed,
    }
    rest = "".join(f" {name}: {count:,}." for name, count in counts.items() if count)
    say(f"Thoughts filed anew or differently: {result.filed:,}.{rest}")
    notice(result.notice)
