"""The classes of English words that stand in for a parser."""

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
SUPPOSING = _words("if when whenever unless let suppose imagine assume assuming")
"""A sentence that opens with one of these sets up a case, and claims nothing outside it."""
SUBJECTS = _words("i we you he she it they")
PERSONAL = _words("i me my mine myself you your yours yourself")
"""These stand for someone else in each author's mouth."""
POINTING = _words("he she they him them his her their this these those")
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
    | POINTING
    | ADVERBS
    | _words("be been being there here us ours someone somebody something very")
)
IDLE = ARTICLES | _words("do does please currently")
"""A statement says the same without these."""
SYNONYMS = {"somebody": "someone", "everybody": "everyone", "whilst": "while", "towards": "toward"}

HEDGES = _stems(
    """if unless whether maybe perhaps might may could would should will probably possibly almost
    consider plan propose suggest want wish hope think try wonder suppose imagine once when whenever
    except temporarily sometimes partly say claim rumour rumor allegedly apparently soon tomorrow
    next until"""
)
"""A change that comes with one of these may not have happened, or not for good."""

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
"""At the head of a sentence these are verbs. "Build" and "run" may as well be nouns."""
CHANGES = _stems(
    """switch move migrate change replace upgrade downgrade raise lower increase decrease reduce
    bump rename postpone reschedule slip relocate extend shorten update"""
)
SIGNS_OF_CHANGE = CHANGES | _stems("now longer anymore instead stop quit drop leave left")
CHOICES = CHANGES | _stems("choose decide pick agree settle adopt become")
"""In the past tense these still tell how things stand. Other verbs then tell of one event."""
HOLDING = _stems("use deploy run host live work stay store keep base set locate rely build")
"""These tie a thing to one place or tool at a time."""
ADDITIVE = _stems(
    """like love enjoy hate dislike speak know have has own visit eat drink read watch play learn
    study teach support include contain need want require allow accept handle provide offer sell
    collect wear cook write help maintain review allergic interested good familiar afraid friend
    depend call buy expose"""
)
"""Any number of things can follow these and all be true."""
INTENDING = _stems("want like love enjoy need hope")
"""Before another verb, these leave it open: "wants to visit" takes as many places as "visits"."""
ROLE_OPENINGS = frozenset(["is the", "is our", "is my", "owns the", "leads the", "manages the"])
SHARED_ROLES = _stems(
    """friend colleague coworker teammate neighbour neighbor customer client student brother sister
    son daughter child cousin uncle aunt"""
)
STATES = _words("on off up down")
"""At the end of "the flag is …" these are values."""
VERBS = HOLDING | ADDITIVE | CHOICES | _stems("prefer take go get make cost start end meet send")
