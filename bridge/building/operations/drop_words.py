"""Removes listed words from each row. The input may be ragged, and the result is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bridge.building.builder import Builder
from bridge.building.operations.lookup import look_up
from bridge.building.operations.ragged import Rows
from bridge.building.text import flat
from bridge.building.values import Value


@dataclass(frozen=True, eq=False)
class DropWords:
    """Empty words are always removed. If there are several `lists`, a second input gives each row's number.

    `changes` are applied to a word's characters before it is looked for, and the result keeps its spelling.
    """

    lists: Sequence[Sequence[str]]
    changes: Mapping[str, str]

    @cached_property
    def bits(self) -> dict[str, int]:
        """For each word that is removed, a bit for each of the lists that remove it."""
        bits = dict[str, int]()
        for number, listed in enumerate(self.lists):
            bits |= {word: bits.get(word, 0) | 2**number for word in ("", *listed)}
        return bits

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Rows]:
        given, bits = Rows.given(inputs[0]), self.bits
        words, letters = given.padded(b), set("".join(bits))
        changes = {old: new for old, new in self.changes.items() if {old, new} & letters}
        found = look_up(b, flat.translated_cells(b, words, changes), bits, 0)
        if len(self.lists) > 1:
            of_row = b("Gather", [2**number for number in range(len(self.lists))], inputs[1])
            return [Rows.kept(b, words, b("Equal", b("BitwiseAnd", found, of_row), 0))]
        rows = Rows.kept(b, words, b("Equal", found, 0))
        if not isinstance(known := given.flat, flat.Words):
            return [rows]
        changed = replace(known, text=flat.translated(b, known.text, changes))
        stays = b("Equal", flat.look_up_words(b, changed, dict.fromkeys(self.lists[0], 1)), 0)
        return [replace(rows, flat=replace(known, items=b("And", known.items, stays)))]
