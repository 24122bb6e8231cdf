"""The English word lists that term analysis uses."""

import re

STOP_WORDS = frozenset(
    """
    a about above after again all also am an and any are as at be because been before being below
    between both but by can could did do does doing done down during each few for from further had
    has have having he her here hers herself him himself his how i if in into is it its itself just
    me might more most much my myself no nor not now of off on once only or other our ours ourselves
    out over own same shall she should so some such than that the their theirs them themselves then
    there these they this those through to too under until up us very was we were what when where
    which while who whom whose why will with would you your yours yourself yourselves
    aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn
    """.split()  # noqa: SIM905
)

# Words that occur in texts on any subject, and so make poor topic names.
COMMON_WORDS = frozenset(
    """
    use make get go come take give put set keep let need want like know think see look find say tell
    ask try work run start stop add change create allow provide include contain show help call turn
    move open close mean seem feel become happen check list follow write read pass return specific
    thing way time day week month year today lot bit part kind sort case example number one two
    three first last next new old good great bad big small long short high low many much every
    always never often really well still even already just sometimes usually instead without within
    via per must may able different single another something anything everything nothing current
    whole several
    user users prefers prefer default value name file line com org www http https
    """.split()  # noqa: SIM905
)

# Irregular forms that the stemmer misses: "did you buy" should match "I bought".
IRREGULAR = {
    form: base
    for entry in """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought
    catch:caught child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
    drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt
    fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten freeze:froze,frozen
    get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard
    hide:hid,hidden hold:held keep:kept know:knew,known lead:led learn:learnt lend:lent lose:lost
    make:made man:men mean:meant meet:met mouse:mice pay:paid ride:rode,ridden run:ran say:said
    see:saw,seen seek:sought sell:sold send:sent shoot:shot show:shown sing:sang,sung sit:sat
    sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam,swum
    take:took,taken teach:taught tell:told think:thought throw:threw,thrown tooth:teeth
    understand:understood wake:woke,woken wear:wore,worn win:won woman:women write:wrote,written
    """.split()  # noqa: SIM905
    for base, forms in [entry.split(":")]
    for form in forms.split(",")
}

# Function words of other languages in Latin script, that are not also English words.
_FOREIGN = frozenset(
    """
    der das und ist nicht ich wir ein eine mit für auf den dem zu von sich auch bitte sind wird
    le les des une est pas je nous vous que qui dans pour avec sur du au et la ne il ce
    el los las una por para con es del muy pero como yo se lo su en de y mi
    não uma os com em você eu mais foi na da di che non gli sono della è
    het een ik niet zijn voor wij och att är jag inte nie się jest bir ve bu için yang dan tidak
    """.split()  # noqa: SIM905
)


def is_foreign(text: str) -> bool:
    """True if a text is clearly not in English. Terse English has no function words at all."""
    words = re.findall(r"[^\W\d_]+", text[:2000].lower())
    english = sum(word in STOP_WORDS for word in words)
    foreign = sum(word in _FOREIGN or max(word) > "\u024f" for word in words)
    return foreign > english and 8 * foreign >= len(words)


# What people say to agree, thank or urge on. Alone, these words ask nothing of a memory.
_SMALL_TALK = frozenset(
    """
    ok okay k kk y ye yes yeah yep yup yea aye no nope nah sure fine right alright good great nice
    cool perfect awesome excellent lovely brilliant superb super splendid sweet grand fab neat wow
    amazing wonderful fantastic oh ohh ooh ah hm hmm um well lol haha ha omg ugh please pls plz
    thanks thank thx ty ta cheers much many million lot appreciate appreciated obliged welcome
    sorry goodnight sir madam minute moment sec
    hi hello hey bye goodbye morning night later mate man dear buddy go ahead continue proceed
    carry keep going next try retry again ship done got get see know understood understand noted
    agreed agree approved lgtm makes make sense sounds sound looks look seems works worked work
    fair enough true exactly indeed quite naturally absolutely definitely certainly whatever never
    mind nevermind leave stop wait let lets s ll m re ve d t thats one first second way like love
    problem worries help helps helpful idea plan deal still really today anyway correct
    """.split()  # noqa: SIM905
)


_NUMBERING = frozenset("number option choice 1 2 3 4 5 two three four five third last".split())  # noqa: SIM905
_ASKING = frozenset("what whats which who when where how why".split())  # noqa: SIM905

_ABOUT_US = re.compile(
    r"\b(?:(?:did|have|had|was|were|am) i|(?:did|do|have|had|are|were) we|our|remind me"
    r"|do i (?:want|like|prefer|take|have|use|need)"
    r"|(?:what|who|which|when|where)(?:'s| is| are| was| were| has)? my)\b",
    re.IGNORECASE,
)

_REQUEST = re.compile(
    r"(?:^|[.!?,] |\b(?:please|you) )(?:add|book|build|buy|choose|create|draft|find|fix|format|give"
    r"|help|implement|install|make|order|pick|plan|prepare|put|recommend|schedule|set|show|suggest"
    r"|write)\b|\b(?:should|could|shall) (?:i|we)\b|\b(?:ideas?|recommendations?) for\b",
    re.IGNORECASE,
)

_FOR_A_FACT = re.compile(
    r"\W*(?:why|what|which|who|when|is|are|does|do|did|can i|can we"
    r"|how (?:big|long|many|much|often))\b(?!.*\b(?:steps?|procedure|process|do to|to do)\b)",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(
    r"[\W\d]*(?:add|announce|apply|attach|back ?up|build|bump|change|check|choose|clean|clone|close"
    r"|commit|configure|confirm|connect|copy|create|define|delete|deploy|disable|download|drain|edit"
    r"|enable|ensure|export|fetch|find|generate|get|grant|identify|import|initiali[sz]e|install"
    r"|launch|load|log ?in|make|merge|migrate|mount|move|notify|obtain|open|prepare|promote|publish"
    r"|pull|push|read|reboot|register|reload|remove|replace|restart|restore|review|revoke|rotate|run"
    r"|save|scale|select|send|set ?up|set|shut|sign|start|stop|submit|switch|tag|take|test|update"
    r"|upgrade|upload|validate|verify|wait|write)\b",
    re.IGNORECASE,
)


def is_small_talk(text: str) -> bool:
    """True for a bare reply, such as "yes do that", "option 2" or "thanks, go on"."""
    # In "send it", the verb says nothing that a memory could be searched for.
    pointed = re.sub(r"\b\w+ (?=(?:it|that|this|them)\W*$)", "", text[:200].lower())
    words = re.findall(r"[^\W_]+", pointed)
    is_bare = all(word in _SMALL_TALK or word in STOP_WORDS or word in _NUMBERING for word in words)
    asks = not _ASKING.isdisjoint(words[:2]) or ("?" in text and len(words) > 2)
    return is_bare and 0 < len(words) <= 10 and not asks


def asks_about_us(text: str) -> bool:
    """True for a question that only a memory can answer, such as "where did I park?"."""
    return bool(_ABOUT_US.search(text[:500]))


def is_a_request(text: str) -> bool:
    """True if the assistant is asked to make, do or choose something, and not only to explain."""
    return bool(_REQUEST.search(text[:500]))


def asks_for_a_fact(text: str) -> bool:
    """True for a question such as "why …" or "which …", as opposed to a task or "how do I …"."""
    return bool(_FOR_A_FACT.match(text[:500]))


def is_an_instruction(text: str) -> bool:
    """True if a text opens with a verb that is usual for a step of a technical procedure."""
    return bool(_INSTRUCTION.match(text[:100]))


ENDED = re.compile(
    r"\b(?:(?:moved|switched|migrated|changed)\b[^.]*? from"
    r"|instead of|replaced|dropped|left) (\S+)",
    re.IGNORECASE,
)
"""Finds the word that a statement of change leaves behind."""
