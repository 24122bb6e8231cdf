"""English word classes, which the consolidation rules use in place of a parser."""

import re

from thoughtline.text.terms import stem


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


ARTICLES = _words("a an the")
DETERMINERS = ARTICLES | _words(
    "my our your his her its their 's this these those some any all each every both several"
)
COPULAS = _words("am is are was were =")
MODALS = _words("can could may might must shall should will would")
AUXILIARIES = COPULAS | MODALS | _words("do does did has have had")
NEGATIONS = _words("not no nobody none nothing neither nor without")
PREPOSITIONS = _words(
    """about above across after against along among around as at before behind below beside between
    by during for from in inside into near of off on onto out outside over per since through to
    toward towards under until up down via with within"""
)
CLAUSE_WORDS = _words(
    """and or but so because although though if unless when whenever while where which who whom
    whose that than"""
)
CONDITIONALS = _words("if when whenever unless let suppose imagine assume assuming")
"""A sentence that starts with one of these holds only under its condition."""
SUBJECTS = _words("i we you he she it they")
PERSONAL = _words("i me my mine myself you your yours yourself")
"""First- and second-person pronouns, whose meaning depends on the author."""
ANAPHORS = _words("he she they him them his her their this these those")
ADVERBS = _words(
    """now currently actually also just still really recently already finally always ever usually
    often only simply please new"""
)
FUNCTION_WORDS = (
    DETERMINERS
    | AUXILIARIES
    | NEGATIONS
    | PREPOSITIONS
    | CLAUSE_WORDS
    | SUBJECTS
    | PERSONAL
    | ANAPHORS
    | ADVERBS
    | _words("be been being there here us ours someone somebody something very")
)
IGNORABLE = ARTICLES | _words("do does please currently")
"""Words that can be dropped without changing a statement's meaning."""
SYNONYMS = {"somebody": "someone", "everybody": "everyone", "whilst": "while", "towards": "toward"}

HEDGES = _stems(
    """if unless whether maybe perhaps might may could would should will probably possibly almost
    consider plan propose suggest want wish hope think try wonder suppose imagine once when whenever
    except temporarily sometimes partly say claim rumour rumor allegedly apparently soon tomorrow
    next until"""
)
"""Words that suggest that a change is hypothetical, planned or temporary."""

NUMBERS = {
    word: str(value)
    for value, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
    )
}
MONTHS = _stems(
    "january february march april may june july august september october november december"
)
WEEKDAYS = _stems("monday tuesday wednesday thursday friday saturday sunday")
TIME_WORDS = (
    MONTHS
    | WEEKDAYS
    | _stems(
        """yesterday today last ago earlier day week month year quarter sprint morning afternoon
        evening night spring summer autumn winter"""
    )
)

OPENING_VERBS = _words(
    """use set prefer keep avoid put write send add install make ask treat follow enable disable
    retry wait allow prefers likes loves enjoys hates dislikes uses lives works speaks wants"""
)
"""Words that are always verbs at the start of a sentence, unlike "build" or "run"."""
PRESENT_IN_ED = _words("need feed speed exceed proceed succeed breed seed embed red bed")
CHANGES = _stems(
    """switch move migrate change replace upgrade downgrade raise lower increase decrease reduce
    bump rename postpone reschedule slip relocate extend shorten update"""
)
SIGNS_OF_CHANGE = CHANGES | _stems("now longer anymore instead stop quit drop leave left")
CHOICES = CHANGES | _stems("choose decide pick agree settle adopt become")
"""Verbs whose past tense describes the present state ("we chose X"), not a one-off event."""
EXCLUSIVE = _stems("use deploy run host live work stay store keep base set locate rely build")
"""Verbs that take one object at a time: a new place or tool replaces the old one."""
TASTES = _stems(
    """like love enjoy hate dislike adore detest loathe despise appreciate admire crave fancy avoid
    want need hope miss fear"""
)
ADDITIVE = TASTES | _stems(
    """speak know have has own visit eat drink read watch play learn study teach support include
    contain allow accept handle provide offer sell collect wear cook write help maintain
    review depend call buy expose"""
)
"""Verbs that take many objects at once: "likes pizza" does not rule out "likes sushi"."""
MANY_OF = _stems(
    """interest obsess fascinate scare frighten terrify annoy excite worry concern bore addict
    subscribe invite certify qualify train skill experience vaccinate diagnose involve acquaint
    relate integrate translate available allergy hobby goal idea note tip lesson fact fix add check
    review test investigate"""
)
"""Participles, labels and orders with many values: "is interested in", "Hobby: chess"."""
ONE_OF = _stems(
    """marry engage employ born name call title citizen native resident due drive default belong
    weigh cost base locate return lead"""
)
"""Words for a relation that has one value at a time: "is married to", "defaults to"."""
ONE_AFTER = frozenset(
    f"{stem(verb)} {following}"
    for verb, words in {
        "work": "at for as in from",
        "run": "on in at under",
        "build": "on with",
        "report": "to",
        "point": "to at",
        "post": "to",
        "log": "to",
        "study": "at",
        "bank": "with at",
        "sit": "in at on",
        "meet": "in at on",
        "indent": "with",
        "commute": "by",
        "go": "by",
        "call": "me",
    }.items()
    for following in words.split()
)
"""Verbs that take one value only before certain words: "works at", but not "works with"."""
SINGLING_OUT = _words("favourite favorite preferred best only main primary default current")
SETTING_VERBS = _words("use set keep limit retry wait always never")
"""Verbs that make a reminder a standing rule rather than a task, if it starts with one."""
RECORDS = _stems(
    """invoice order ticket issue bug request pr mr job task build commit transaction payment
    receipt booking reservation case claim parcel package shipment tracking customer client user
    patient account contract item sku incident alert session batch message row record entry
    chapter episode lesson step sprint"""
)
"""Nouns after which a number names one of many records."""
SCHEDULING = _stems("schedule plan set due deadline expect born found establish die marry")
"""Words with which a date is a value even in the past tense: planned, or possible only once."""
PEOPLE = _words(
    """i we you he she they user wife husband partner mother father mum mom dad sister brother son
    daughter friend"""
)
ARRANGEMENTS = _stems("use deploy host live store rely support maintain offer sell")
"""Verbs for lasting arrangements: "stopped" before one means an end, not a brief pause."""
FOR_GOOD = re.compile(
    r"\b(?:for good|altogether|entirely|completely|permanently|anymore|ago|years?|months?)\b"
)
FOR_A_MOMENT = re.compile(
    r"\b(?:when|while|until|briefly|halfway|so (?:that )?(?:i|we|he|she|they) could"
    r"|for (?:a|an|\d+|lunch|dinner)|at (?:\d|noon|midnight|the))|^to (?!the|my|our|work|school)"
)
INCIDENT = re.compile(
    r"\b(?:because|as|since) (?:the|an?|someone|there|it (?:started|began|got)|i was|we were)\b"
)
"""Matches the start of a reason that, in the past tense, tells of a one-off incident."""
ROLE_OPENINGS = frozenset(["is the", "is our", "is my", "owns the", "leads the", "manages the"])
SHARED_ROLES = _stems(
    """friend colleague coworker teammate neighbour neighbor customer client student brother sister
    son daughter child cousin uncle aunt"""
)
STATES = _words("on off up down")
"""Prepositions that count as values in a sentence like "the flag is off"."""
VERBS = (
    EXCLUSIVE
    | ADDITIVE
    | CHOICES
    | _stems("prefer require take go get make cost start end meet send")
)

LIGHT = CHANGES | _stems(
    """default value set configure use currently approximately roughly exactly per need date status
    version author decider also time"""
)
"""Words that say nothing about which thing a sentence gives a value to."""
UNASSERTED = _words(
    """may might could would example examples e.g instance suppose imagine assume assuming perhaps
    maybe whether either typically usually often sometimes previously formerly originally see"""
)
"""Words that make a sentence a possibility, an example, history or a pointer."""
BACK_REFERENCES = ANAPHORS | _words("it its here above below following such")
RULE_OPENINGS = _words("use keep prefer always limit not do")
"""An instruction that starts with one of these is a standing rule, and not a step."""

DOCUMENT_WORDS = _stems(
    """adr rfc record decision context consequence summary overview introduction background note
    guide guideline handbook manual readme index doc document documentation policy reference faq
    operation ops onboarding team project general setting configuration config convention rule
    instruction step md txt old new"""
)
"""Words of headings that name a kind of text, and not its subject."""
ENVIRONMENTS = {
    word: names[0]
    for names in map(
        str.split,
        [
            "production prod",
            "staging preprod",
            "development dev local locally",
            "test testing qa",
            "integration",
            "sandbox",
        ],
    )
    for word in names
}
PLATFORMS = _words(
    "linux windows macos freebsd ubuntu debian fedora centos rhel alpine android ios aws azure gcp"
)
