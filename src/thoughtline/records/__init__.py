"""The immutable records that the library returns. JSON output uses the same field names."""

# ruff: noqa: F403
from thoughtline.records.erasure import *
from thoughtline.records.folders import *
from thoughtline.records.inspection import *
from thoughtline.records.intents import *
from thoughtline.records.maintenance import *
from thoughtline.records.problems import *
from thoughtline.records.projects import *
from thoughtline.records.recall import *
from thoughtline.records.reviews import *
from thoughtline.records.taxonomy import *
from thoughtline.records.thoughts import *
from thoughtline.records.transfer import *
