"""Which sentences of documents the local judge sets against each other."""

from types import SimpleNamespace

import pytest

from thoughtline.consolidation.judge import LocalJudge, Note, Pair
from thoughtline.consolidation.sections import section_of
from thoughtline.models.cross_encoders import Inference
from thoughtline.settings import load_settings

# Each side is "headings|text", or the bare text of a captured thought.
CONFLICTS = [
    ("Backups|Backups are kept for 30 days.", "Storage > Decision|We keep backups for 2 weeks."),
    ("Backups|Backups are kept for 30 days.", "We retain backups for 90 days."),
    ("Runbook|The timeout is 30 seconds.", "Operations|The timeout is 60 seconds."),
    ("1. Timeouts|The timeout is 30s.", "2. Raise the timeout|The timeout is 1 minute."),
    ("Limits|| Upload limit | 10 MB |", "The upload limit is 25 MB."),
    ("Limits|- **Upload limit:** 10 MB", "We raised the upload limit from 10 MB to 25 MB."),
    ("Cache|Sessions are stored in Redis.", "Login|Sessions are stored in Memcached."),
    ("3. Queue|We will use RabbitMQ for the job queue.", "9. Costs|We use SQS for the job queue."),
    ("2. Use MySQL|The main database is MySQL.", "8. Use MariaDB|The main database is MariaDB."),
    ("Builds|We use Jenkins for builds.", "We switched from Jenkins to Buildkite."),
    ("Builds|We use Jenkins for builds.", "We no longer use Jenkins."),
    ("Security|Audit logging is enabled.", "Costs|Audit logging is disabled."),
    ("Releases|Hotfixes need an approval.", "On call|Hotfixes do not need an approval."),
    ("Releases|The release train leaves on Tuesday.", "Team|The release train leaves on Friday."),
    ("Hosting|The cluster runs in eu-west-1.", "Moving|The cluster runs in eu-central-1."),
    ("Style|Use 2 spaces for indentation.", "Contributing|Use 4 spaces for indentation."),
    ("Runtime|The service runs on Python 3.9.", "The service runs on Python 3.12."),
    ("Staging|The API URL is https://a.example.", "Staging|The API URL is https://b.example."),
    ("Grenzen|Das Zeitlimit beträgt 30 Sekunden.", "Das Zeitlimit beträgt 60 Sekunden."),
    ("Hosts|The primary database is db1.example.org.", "The primary database is db2.example.org."),
    ("Keys|A signing key has 50 characters in length.", "A signing key is 64 characters long."),
    (
        "Jobs|The web app needs one worker to send mail in the background.",
        "The web app needs two workers.",
    ),
    ("Limits|Upload limit: 10 MB", "Handbook|Upload limit: 25 MB"),
    (
        "Login|The gateway accepts API keys from partners.",
        "The gateway no longer accepts API keys.",
    ),
    ("Conventions|Use tabs for indentation.", "Use spaces for indentation."),
    ("Git|The default branch is master.", "We renamed the default branch to main."),
    ("1. Packages|We use npm.", "6. Faster installs|We switched from npm to pnpm."),
    ("Cron|Backups run nightly.", "Storage|Backups run weekly."),
    ("On call|The on-call lead is Ada.", "Rota|The on-call lead is Ben."),
]
AGREEMENTS = [
    ("Staging|The API URL is https://a.example.", "Production|The API URL is https://b.example."),
    ("Staging|The API timeout is 5 seconds.", "The API timeout is 60 seconds."),
    ("Billing service|The pool size is 5.", "Search service|The pool size is 20."),
    ("Billing|The timeout is 5 seconds.", "Search|The timeout is 20 seconds."),
    (
        "Billing runbook|The service listens on port 80.",
        "Mail runbook|The service listens on port 25.",
    ),
    (
        "Deploy to Fly|The build step takes 2 minutes.",
        "Deploy to Render|The build step takes 9 minutes.",
    ),
    ("Upgrade to 2.0|The cluster needs 3 nodes.", "Upgrade to 3.0|The cluster needs 5 nodes."),
    ("API > `get()`|The retry limit is 3.", "Jobs > `run()`|The retry limit is 5."),
    ("Gateway|The read timeout is 5 seconds.", "Clients|The write timeout is 9 seconds."),
    ("Gateway|The API timeout is 5 seconds.", "Files|The API timeout for uploads is 90 seconds."),
    ("Gateway|The API timeout is 60 seconds.", "Clients|The API timeout is 1 minute."),
    ("Gateway|The API timeout is 60 seconds.", "We raised the API timeout from 30 to 60 seconds."),
    ("Gateway|The API timeout is 60 seconds.", "Clients|The API timeout was 30 seconds."),
    ("Gateway|The API timeout is 60 seconds.", "Clients|The API timeout could be 30 seconds."),
    (
        "Gateway|The API timeout is 60 seconds.",
        "Clients > Alternatives|The API timeout is 5 seconds.",
    ),
    ("Gateway|```\nThe API timeout is 60 seconds.\n```", "The API timeout is 5 seconds."),
    ("Pool|The pool has at least 2 workers.", "Scaling|The pool has at most 9 workers."),
    ("Tools|We use pnpm.", "We switched from npm to pnpm."),
    ("1. Infrastructure|We will use Terraform.", "2. Servers|We will use Puppet."),
    ("1. Cache|We use Redis for caching.", "2. Jobs|We use Redis for queues."),
    ("1. Use Redis|Date: 2017-07-04", "5. Use Redis for jobs|Date: 2018-01-09"),
    ("1. DNS > Status|Accepted", "2. DNS zones > Status|Superseded by 7"),
    ("Restore the queue|3. Wait 30 seconds.", "Rotate keys|3. Wait 90 seconds."),
    ("Restore|Scale the web workers to 0.", "Restore again|Scale the web workers to 0."),
    ("Proxy|It listens on port 80.", "Proxy|It listens on port 443."),
    ("Web|The cluster runs 3 web servers.", "Mail|The cluster runs 5 mail servers."),
    ("Racks|Help on Racks is in the Racks menu.", "Sites|Help on Sites is in the Sites menu."),
    ("Index|| Revision | 01 |", "Index|| Revision | 02 |"),
    ("Cache|Owner: Web, named in review 4.", "Cache|Owner: Web, named in review 7."),
    ("Incident 12|The error rate is 4%.", "Incident 15|The error rate is 9%."),
    ("Flags > Retries|default: 0", "The default storage limit is 4GB."),
    ("Regions|We support Germany.", "Markets|We support France."),
    ("Tools|Run the tests before you commit.", "Style|Run the linter before you commit."),
    ("5. Zones|We will create a Route53 zone.", "6. Zones|We will create a Cloudflare zone."),
    ("Incident 12|The outage lasted 40 minutes.", "Incident 15|The outage lasted 5 minutes."),
]


@pytest.fixture(scope="module")
def judge():
    return LocalJudge(Inference(load_settings({})))


def pair_of(*sides):
    notes = []
    for number, side in enumerate(sides):
        content, path = side.replace("|", "\n", 1), f"{number}.md"
        source = ("words:frame", f"file:{path}") if "|" in side else (None, None)
        row = SimpleNamespace(
            content=content, thread=path, origin=source[0], document=source[1], metadata={}
        )
        notes.append(Note(content, None, number, section_of(row)))
    return Pair(*notes)


@pytest.mark.parametrize(("old", "new"), CONFLICTS)
def test_a_changed_fact_is_a_conflict_that_waits_for_a_person(judge, old, new):
    opinion = judge.judge(pair_of(old, new))
    assert opinion and (opinion.kind, opinion.is_sure) == ("contradiction", False)


@pytest.mark.parametrize(("first", "second"), AGREEMENTS)
def test_sentences_that_can_both_hold_need_no_review(judge, first, second):
    assert [judge.judge(pair_of(*each)) for each in ((first, second), (second, first))] == [
        None
    ] * 2
