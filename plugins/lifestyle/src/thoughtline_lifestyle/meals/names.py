"""Separates what to buy, such as "potatoes", from remarks on it, such as "peeled"."""

import re

from thoughtline_lifestyle.search import folded

_CUTS = (
    "beaten chopped cored crumbled cubed deseeded deveined diced drained grated halved julienned"
    " mashed melted minced packed peeled quartered rinsed scrubbed seeded shaved shredded sifted"
    " sliced softened squeezed stemmed torn trimmed washed"
)
_QUALITIES = (
    "baby big black boiling brown coarse cold cool creamy crisp crunchy crusty dark dry extra fine"
    " firm flaky flat fresh frozen golden good green ground hard heavy hot jumbo large lean light"
    " long lukewarm medium mild natural new organic plain pure purple quality raw red ripe short"
    " skinny small smooth soft sour spicy stale strong sweet tart tender thick thin very virgin"
    " warm waxy white whole wide wild yellow young and or but &"
)
_CUT = rf"(?:(?:\w+ly|very|well) )*(?:{'|'.join(_CUTS.split())}|(?<=freshly )(?:ground|cracked))"
_LEADING_CUTS = re.compile(rf"(?:{_CUT},? (?:and |or |& )?)+", re.IGNORECASE)
_CUT_AT_END = re.compile(rf"\b{_CUT}$", re.IGNORECASE)
_MODIFIER = re.compile(
    rf"{'|'.join(_QUALITIES.split())}|beaten|torn|\S*[^e\s]ed|\S+less|\S*[^l\s]ly"
    r"|\S+-(?:in|on|off|free|fat|sodium|ripe|firm|large|size|cut|quality|range|virgin|old|thick)"
    r"|\d\S*%|(?:bone|skin|shell|tail)|in|on",
    re.IGNORECASE,
)
# Shops sell these already cut, as another product than the whole one.
_SOLD_CUT = re.compile(
    r"minced (?:beef|lamb|pork|meat|turkey|chicken|veal|steak)|(?:chopped|diced|peeled) tomatoes"
    r"|shredded (?:coconut|wheat|suet)|sliced (?:\w+ )?(?:bread|almonds)|mashed potato"
    r"|seeded (?:\w+ )?(?:bread|buns)",
    re.IGNORECASE,
)
_REMARK_WORDS = (
    r"to (?:taste|serve|garnish|decorate|grease|finish|dust|top)|for|if|optional|plus|such as"
    r"|as (?:needed|required|desired|per|much|(?:a )?garnish)|(?:at )?room temp\w*|divided"
    r"|(?:cut|torn) in(?:to)?"
)
_REMARK = re.compile(
    rf" [-+] ?| (?=(?:{_REMARK_WORDS})\b)| (?={_CUT}(?:$| (?:and|in|into|or|\w+ly|\w+wise)\b))",
    re.IGNORECASE,
)
_OPENS_REMARK = re.compile(
    rf"(?:{_REMARK_WORDS}|to|or|about|preferably|like|from|with|see|any|i|we|e\.g)\b", re.IGNORECASE
)


def split_name(text: str, *, is_list: bool = False, is_packed: bool = False) -> tuple[str, str]:
    """Split a description into the ingredient's name and a note.

    Args:
        text: An ingredient line without its quantity.
        is_list: Commas may separate several ingredients, which then all stay in the name.
        is_packed: It comes in a can or a bag, so "sliced" names the product and is no task.
    """
    text, asides = _without_brackets(text)
    name, *parts = (part.strip(" *") for part in re.split(r"(?<!\d),|,(?!\d)|;", text))
    parts = [part for part in parts if part]
    while parts and only_describes(name):
        name += f"{',' * bool(_CUT_AT_END.search(name))} {parts.pop(0)}"
    while is_list and parts and not (_OPENS_REMARK.match(parts[0]) or _starts_with_cut(parts[0])):
        name += f", {parts.pop(0)}"
    name = re.sub(rf"^(fresh) ({_CUT}) ", r"\2 \1 ", name, flags=re.IGNORECASE)
    cuts = _LEADING_CUTS.match(name)
    if cuts and not (is_packed or _SOLD_CUT.match(name)):
        name, parts = name[cuts.end() :], [cuts[0].strip(", "), *parts]
    remarks = (at for at in _REMARK.finditer(name) if not only_describes(name[: at.start()]))
    if remark := next(remarks, None):
        name, parts = name[: remark.start()], [name[remark.end() :], *parts]
    return name.strip(" ,.:*"), ", ".join(parts + asides)


def only_describes(text: str) -> bool:
    """True if the text has no noun, as in "bone-in" or "finely chopped"."""
    return all(_MODIFIER.fullmatch(word) for word in text.replace(",", " ").split())


def product(name: str) -> tuple[str, ...]:
    """A key that is equal for a name's singular and plural. Stems would equate ice and icing."""
    return tuple(map(_singular, re.findall(r"\w+", folded(name)))) or (name,)


def _singular(word: str) -> str:
    word = re.sub(r"^(lea|loa|hal)ves$", r"\1f", word)
    word = re.sub(r"^chill?(?:i|y|e|ie)s?$", "chili", word)
    return re.sub(r"y$", "i", re.sub(r"(?<=\w\w)(?:es?|(?<!s)s)$", "", word))


def _starts_with_cut(text: str) -> bool:
    return only_describes(text) or bool(re.match(r"\S+ed (?:and|in|into|with|to|on)\b", text))


def _without_brackets(text: str) -> tuple[str, list[str]]:
    """The text outside brackets, and the text of each outermost pair."""
    outside, asides, depth = "", [], 0
    for character in text:
        if character in "([" and (depth := depth + 1) == 1:
            asides.append("")
        elif character in ")]" and (depth := max(0, depth - 1)) == 0:
            outside += " "
        elif depth:
            asides[-1] += character
        else:
            outside += character
    asides = [re.sub(r"^\(([^()]*)\)$", r"\1", each.strip(" ,")) for each in asides]
    return " ".join(outside.split()), [each for each in asides if each]
