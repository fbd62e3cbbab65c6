"""Decides which name means which value, and when the order of values may stand in for their names.

`Names` in OnnxBridge.TestData has the same rules, and the cases in testdata/ hold both to them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

_STEM = 4
_SIGNIFICANT_GAP = re.compile("(?<=[0-9]) (?=[0-9])")


def words(name: str) -> list[str]:
    """The words and numbers of a name, in lower case: `unitPrice_2` has unit, price and 2."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    kept = (char if char > "\uffff" or unicodedata.category(char)[0] in "LMN" else " " for char in spaced)
    return re.findall("[0-9]+|[^0-9 ]+", _lower("".join(kept)))


def _lower(name: str) -> str:
    """One letter for each, whatever its neighbours, as in .NET."""
    return "".join(char.lower()[0] for char in name)


def _plain(name: str) -> str:
    """Without letter case and punctuation, except that x_1_1 is not x_11."""
    return _SIGNIFICANT_GAP.sub(".", " ".join(words(name))).replace(" ", "")


def match(given: Sequence[str], known: Collection[str]) -> list[str | None]:
    """For each given name, the known one that is the same but for letter case and punctuation, or None.

    The closest spelling wins. A name that fits several equally well gets None.
    """
    found = [name if name in known else None for name in given]
    claimed = set(found)
    for form in (_lower, _plain):
        if None not in found:
            break
        by_form = defaultdict(list)
        for name in dict.fromkeys(known):
            by_form[form(name)].append(name)
        for place, name in enumerate(given):
            if found[place] is None and (key := form(name)):
                alike = [other for other in by_form[key] if other not in claimed] or by_form[key]
                found[place] = alike[0] if len(alike) == 1 else None
    return found


def doubt_about_order(given: Sequence[str], places: Sequence[str], role: str, *, partly: bool) -> str:
    """Say why the names speak against pairing `given` with `places` in order, or return "".

    They do if one is more like the name of another place than that of its own. If the names `partly`
    match, they were meant to, so no more than one may be unrelated to its place. "" is no name.
    """
    ours, theirs = [_stems(name) for name in given], [_stems(name) for name in places]
    # The word that all have, as in input_0 and input_1, tells none from another.
    common = set.intersection(*ours) if ours else set()
    anywhere = set().union(*theirs)

    def likeness(one: set[str], other: set[str]) -> int:
        return len((one & other) - common) if _has_word(one & other) else 0

    for name, place, stems, own in zip(given, places, ours, theirs, strict=True):
        if _has_word(stems & anywhere):
            scores = [likeness(stems, other) for other in theirs]
            if max(scores) > likeness(stems, own):
                other = places[scores.index(max(scores))]
                return f"{name!r} is named like {role} {other!r} but stands in the place of {place!r}"
    unrelated = [
        at for at, stems in enumerate(ours) if _has_word(stems) and not _has_word(stems & theirs[at])
    ]
    if partly and len(unrelated) > 1:
        first, second = unrelated[:2]
        return (
            f"other names match, but nothing says which of {given[first]!r} and {given[second]!r} "
            f"is {role} {places[first]!r}"
        )
    return ""


def numbers(names: Sequence[str]) -> list[int]:
    """The number at the end of each name, if that is all in which they differ. Otherwise none."""
    split = [words(name) for name in names]
    if all(len(parts) > 1 and parts[:-1] == split[0][:-1] and not _has_word(parts[-1:]) for parts in split):
        return [int(parts[-1]) for parts in split]
    return []


def _stems(name: str) -> set[str]:
    """Words are cut short, so that `probs` is like `probabilities`, and `ages` like `age`."""
    return {(word.removesuffix("s") or word)[:_STEM] if _has_word([word]) else word for word in words(name)}


def _has_word(parts: Collection[str]) -> bool:
    return any(not "0" <= part[0] <= "9" for part in parts)
