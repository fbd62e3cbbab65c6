"""Replaces or removes the characters of texts by a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bridge.building.builder import Builder
from bridge.building.operations.ragged import Rows
from bridge.building.text import characters, flat
from bridge.building.values import Value


@dataclass(frozen=True, eq=False)
class NormalizeText:
    """The input may be ragged only if `drops_empty` is set.

    Attributes:
        changes: For some UTF-16 units, another one, or the empty text to remove it.
        drops_empty: Whether the result is ragged, and lacks the texts that come out empty.
    """

    changes: Mapping[str, str]
    drops_empty: bool

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Value | Rows]:
        cells = flat.translated_cells(b, Rows.given(inputs[0]).padded(b), self.changes)
        text = flat.translated(b, flat.text_of(b, inputs[0]), self.changes)
        if not self.drops_empty:
            return [flat.Cells(b, cells, text)]
        rows = Rows.kept(b, cells, characters.is_filled(b, cells))
        return [replace(rows, flat=replace(text, skips_empty=True))]
