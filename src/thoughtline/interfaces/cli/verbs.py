"""The library methods that the command offers, under their released names.

`expose` says what each option does.
"""

from dataclasses import asdict
from functools import partial
from typing import Any

from thoughtline import records
from thoughtline.errors import InvalidInput, shown
from thoughtline.facades.admin import Jobs, Reviews, SearchIndex, Tokens
from thoughtline.facades.folders import Folders
from thoughtline.facades.intents import Intents
from thoughtline.facades.projects import Projects
from thoughtline.facades.taxonomy import Taxonomy
from thoughtline.interfaces.cli import erase, settle
from thoughtline.interfaces.cli.app import expose
from thoughtline.interfaces.cli.brief import correct, drop
from thoughtline.interfaces.cli.output import (
    brief,
    folders,
    history,
    intents,
    maintenance,
    projects,
    thoughts,
    topics,
    transfer,
)
from thoughtline.interfaces.cli.parameters import Syntax, text_or_input
from thoughtline.interfaces.cli.terminal import warn
from thoughtline.memory import Memory, session_of


def _required_text(name: str) -> dict[str, Syntax]:
    note = "Default: standard input."
    return {name: Syntax(parse=lambda text: text_or_input(text, name), note=note)}


def _optional_text(name: str) -> dict[str, Syntax]:
    note = "Give - for standard input."
    return {name: Syntax(parse=lambda text: text and text_or_input(text, name), note=note)}


def _field_names(names: list[str] | None) -> list[str]:
    return [name.replace("-", "_") for name in names or ()]


def _topic_changes(changes: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for change in changes or ():
        old, equals, new = change.partition("=")
        if not equals or pairs.setdefault(old, new) != new:
            raise InvalidInput(f"--change cannot be {shown(change)}. Write OLD=NEW, once for each.")
    return pairs


def _reset_question(memory: Memory, **_: Any) -> str:
    return f"Drop all {len(memory.intents.list()):,} intents of {memory.project}?"


def _retry_question(memory: Memory, id: str, **_: Any) -> str:
    return f"Run {memory.jobs.get(id).name} again, on every project of the store?"


def _with_category(memory: Memory, thought: records.Thought) -> records.Thought:
    from thoughtline.classification.provisional import with_category

    return with_category(session_of(memory), thought)


def _with_neighbour_paths(memory: Memory, concept: records.Concept) -> topics.ConceptWithPaths:
    near = {*concept.broader, *concept.narrower, *concept.related}
    paths = {each.id: each.path for each in memory.taxonomy.list() if each.id in near}
    return topics.ConceptWithPaths(**asdict(concept), paths=paths)


def _with_plugin_checks(_: Memory, checks: list[records.Check]) -> list[records.Check]:
    from thoughtline.plugin.installed import complaints

    return [*checks, *(records.Check("plugin", "warning", each) for each in complaints())]


def _with_earlier_notice(memory: Memory, found: list[records.Project]) -> list[records.Project]:
    if earlier := memory.projects.earlier():
        warn(earlier.notice)
    return found


def _finish(memory: Memory, job: records.Job) -> records.Job:
    """Run a queued job in this process, since there may be no worker, unless `run_jobs` is off."""
    if memory.settings.run_jobs:
        memory.jobs.drain()
    return memory.jobs.get(job.id)


def _job_failed(job: records.Job) -> bool:
    return bool(job.attempts and job.error and job.status in ("queued", "failed"))


def _unfinished(result: records.Backfill) -> bool:
    return bool(result.failed or result.stopped)


_opens = partial(expose, creates=False)
_reads = partial(expose, creates=False, warns_if_empty=True)

# fmt: off
# Reading thoughts
_reads("recall", Memory.recall, thoughts.recall,
    defaults={"query": None}, syntax=_required_text("query"))
_reads("context", Memory.context, thoughts.text, syntax=_optional_text("query"))
_reads("ask", Memory.ask, thoughts.text,
    defaults={"question": None}, syntax=_required_text("question"))
_reads("summarize", Memory.summarize, thoughts.text, syntax=_optional_text("query"))
_reads("get", Memory.get, thoughts.thought)
_reads("read", Memory.read_document, thoughts.document)
_reads("browse", Memory.browse, thoughts.thoughts, omit=["cursor"],
    syntax={"pinned": Syntax(parse=lambda flag: flag or None)})
_reads("related", Memory.related, thoughts.related)
_reads("history", Memory.history, history.changes, defaults={"limit": 50}, omit=["cursor"])
expose("change", Memory.get_change, history.whole_change)
_reads("stats", Memory.stats, thoughts.counts)
_reads("facets", Memory.facets, thoughts.counts)

# The brief
_reads("brief", Memory.brief, brief.brief, note="See `brief correct` and `brief drop`.")
expose("brief correct", correct, brief.corrected,
    defaults={"text": None}, syntax=_required_text("text"))
expose("brief drop", drop, brief.dropped)

# Changing thoughts
expose("capture", Memory.capture, thoughts.stored, then=_with_category,
    defaults={"content": None}, syntax=_required_text("content"))
expose("revise", Memory.revise, thoughts.thought,
    note="See `capture --supersedes`.", omit=["outcome", "pinned", "archived", "supersedes"],
    syntax=_optional_text("content") | {"clear": Syntax(metavar="FIELD", parse=_field_names)})
expose("set-outcome", Memory.set_outcome, thoughts.outcome,
    syntax={"outcome": Syntax(parse=lambda text: None if text.lower() == "none" else text)})
expose("archive", Memory.archive, thoughts.done("Archived"))
expose("unarchive", Memory.unarchive, thoughts.done("Unarchived"))
expose("pin", Memory.pin, thoughts.done("Pinned"))
expose("unpin", Memory.unpin, thoughts.done("Unpinned"))
expose("link", Memory.link, thoughts.link)
expose("unlink", Memory.unlink, thoughts.unlinked)
expose("undo", Memory.undo, history.change)
_opens("erase", erase.erase, erase.show, note="See `erase-many`.")
_opens("erase-many", erase.erase_many, erase.show)

# Files and conversations
expose("import", Memory.import_file, transfer.imported)
_opens("export", Memory.export_file, transfer.exported)
_opens("backup", Memory.backup, transfer.backed_up)
_opens("copy", Memory.copy_to, transfer.copied)
expose("observe", Memory.observe_file, transfer.observation)
expose("reflect", Memory.reflect, transfer.observation)

# Folders
_opens("folders", Folders.list, folders.folders,
    note="See `folders add`, `folders sync` and `folders remove`.")
expose("folders add", Folders.add, folders.added, failed=lambda result: bool(result.problem))
expose("folders sync", Folders.sync, folders.synced,
    failed=lambda results: any(each.problem for each in results))
expose("folders remove", Folders.remove, folders.removed)

# Consolidation
expose("consolidate", Memory.consolidate, maintenance.consolidation)
_reads("unsettled", Memory.unsettled, settle.unsettled)
expose("settle", Memory.settle, settle.settlement,
    defaults={"answers": None}, syntax={"answers": settle.ANSWERS}, failed=settle.any_refused)
_reads("review", Reviews.list, maintenance.reviews,
    note="See `review resolve`, `review resolve-many` and `review undo`.",
    defaults={"status": "open", "limit": 50})
expose("review resolve", Reviews.resolve, maintenance.review)
expose("review resolve-many", Reviews.resolve_many, maintenance.resolved_reviews)
expose("review undo", Reviews.undo, maintenance.review)

# Reading the taxonomy
_reads("topics", Taxonomy.tree, topics.tree,
    note="More verbs begin with `topics`.", syntax={"topic": Syntax("--topic")})
_reads("topics concepts", Taxonomy.list, topics.concepts)
_reads("topics show", Taxonomy.get, topics.concept, then=_with_neighbour_paths)
_reads("topics related", Taxonomy.relationships, topics.pairs,
    omit=["limit"], syntax={"topic": Syntax("--topic")})
_reads("topics refine", Taxonomy.refine, topics.refinement)
_reads("topics health", Taxonomy.health, topics.health)
_reads("topics snapshots", Taxonomy.snapshots, topics.snapshots)
_reads("discover", Taxonomy.discover, thoughts.recall)
_reads("summaries", Taxonomy.summaries, topics.summaries)

# Changing the taxonomy
expose("topics define", Taxonomy.define, topics.change)
expose("topics promote", Taxonomy.promote, topics.change)
expose("topics rename", Taxonomy.rename, topics.change)
expose("topics merge", Taxonomy.merge, topics.change)
expose("topics move", Taxonomy.move, topics.change, defaults={"parent": None})
expose("topics new-version", Taxonomy.new_version, topics.change,
    syntax={"changes": Syntax("--change", metavar="OLD=NEW", multiple=True, parse=_topic_changes)})
expose("topics import", Taxonomy.import_skos, topics.imported)
_reads("topics export", Taxonomy.export_skos, topics.exported)
expose("refile", Taxonomy.refile, topics.filing, failed=lambda result: bool(result.notice))

# Intents
_opens("intents", Intents.list, intents.intents,
    note="More verbs begin with `intents`.", omit=["text"], defaults={"limit": 50})
_opens("intents resolve", Intents.resolve, intents.answer)
_opens("intents explain", Intents.explain, intents.explanation)
expose("intents record", Intents.record, intents.learned, defaults={"state": "filled"})
expose("intents correct", Intents.correct, intents.learned)
expose("intents prune", Intents.prune, intents.pruned)
expose("intents reset", Intents.reset, intents.pruned, ask=_reset_question)
_opens("intents capabilities", Intents.capabilities, intents.capabilities)
expose("intents register", Intents.register, intents.capabilities)
expose("intents unregister", Intents.unregister, intents.capabilities)
_opens("intents export", Intents.export_rdf, intents.exported)
expose("intents import", Intents.import_rdf, intents.imported)

# Projects
_opens("projects", Projects.list, projects.projects,
    note="More verbs begin with `projects`.", then=_with_earlier_notice)
expose("projects rename", Projects.rename, projects.moved)
expose("projects merge", Projects.merge, projects.moved)
_opens("projects export", Projects.export, projects.exported, note="It prints JSON Lines.")
expose("projects erase", Projects.erase, projects.erased,
    ask=lambda _, name: f"Erase the project {shown(name)} and all of its history, for good?")
expose("projects keep-turns", Projects.keep_turns, projects.retention,
    syntax={"days": Syntax(note="For None, leave it out.")}, defaults={"days": None})

# Maintenance
expose("backfill", Memory.backfill, maintenance.backfill,
    syntax={"include_archived": Syntax("--include-archived/--skip-archived")}, failed=_unfinished)
expose("maintain", Memory.maintain, maintenance.maintenance,
    failed=lambda result: _unfinished(result.backfill) or bool(result.notice))
expose("doctor", Memory.doctor, maintenance.checks,
    note="It checks the plugins too.", then=_with_plugin_checks,
    failed=lambda checks: any(check.status == "error" for check in checks))
_opens("tokens", Tokens.list, maintenance.tokens)
expose("tokens create", Tokens.create, maintenance.new_token)
expose("tokens revoke", Tokens.revoke, maintenance.revoked)
_opens("jobs", Jobs.report, maintenance.jobs)
expose("jobs run", Jobs.run, maintenance.job, then=_finish, failed=_job_failed,
    ask=lambda _, name, reason: f"Run {name} on every project of the store?")
expose("jobs retry", Jobs.retry, maintenance.job, then=_finish, failed=_job_failed,
    ask=_retry_question)
expose("jobs schedule", Jobs.schedule_with, maintenance.schedules)
expose("index reconcile", SearchIndex.reconcile, maintenance.drift,
    failed=lambda drift: bool(drift.differences) and not drift.repaired)
expose("index rebuild", SearchIndex.rebuild, maintenance.drift)
# fmt: on
