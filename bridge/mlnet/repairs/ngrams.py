"""Counts n-grams in a flat list of keys. The counts are sparse: see sparse.py."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from bridge import ir
from bridge.building import flat, sparse
from bridge.building.builder import END, FLOAT, Builder
from bridge.mlnet.repairs.step import Step, repair

_Slots = Mapping[tuple[int, ...], int]


@repair(
    "ngrams",
    "counts n-grams of every length and with any skips, row by row, and weights them alike in every release",
)
def ngrams(step: Step) -> bool:
    b = step.b
    for place, (output, source) in enumerate(step.pairs):
        given = {name: a.value for name, a in step.nodes_behind(output)["TfIdfVectorizer"].attributes.items()}
        width, key_count = step.made[output].size, step.source(source).key_count
        keys = flat.keys_of(b, step.inputs[source], key_count)
        cells = [
            _cells(b, keys, (0, *later), slots, key_count, width)
            for length, slots in _slots_by_length(given)
            for later in combinations(range(1, length + given["max_skip_count"]), length - 1)
        ]
        found, counts = flat.counted(b, b("Concat", *cells, axis=0) if len(cells) > 1 else cells[0])
        rows = b("Div", found, width)
        slots = b("Sub", found, b("Mul", rows, width))
        if given["mode"] != "TF":
            weights = b("Gather", b.constant(step.get(f"_invDocFreqs.{place}")[:width], FLOAT), slots)
            counts = weights if given["mode"] == "IDF" else b("Mul", counts, weights)
        step.give(output, sparse.matrix(b, sparse.Entries(rows, slots, counts, keys.count, width)))
    return True


def _slots_by_length(given: Mapping[str, Sequence[int]]) -> Iterator[tuple[int, _Slots]]:
    """Read the n-grams of each length that has any, from the attributes of a TfIdfVectorizer."""
    pool, starts, slots = given["pool_int64s"], given["ngram_counts"], iter(given["ngram_indexes"])
    for length, (start, end) in enumerate(zip(starts, [*starts[1:], len(pool)], strict=True), 1):
        if start < end:
            yield length, {tuple(pool[at : at + length]): next(slots) for at in range(start, end, length)}


def _cells(
    b: Builder, keys: flat.Keys, offsets: Sequence[int], slots: _Slots, key_count: int, width: int
) -> ir.Value:
    """`row * width + slot` for each known n-gram whose keys stand at these offsets from its first."""
    last, base = offsets[-1], key_count + 2  # A digit is a key, the missing key or an edge.

    def shifted(value: ir.Value, offset: int) -> ir.Value:
        return b.cut(value, offset, offset - last or END, 0) if last else value

    # An n-gram is one number, whose digits are its keys. `known` holds the same number for each in `slots`.
    number, known, limit = shifted(keys.items, 0), [ngram[0] for ngram in slots], base
    for place, offset in enumerate(offsets[1:], 1):
        if limit * base > END:  # Renumber the beginnings, of which few are known.
            shorter = {old: new for new, old in enumerate(dict.fromkeys(known), 1)}
            number, known, limit = (
                b.look_up(number, shorter, 0),
                [shorter[n] for n in known],
                len(shorter) + 1,
            )
        number, limit = b("Add", b("Mul", number, base), shifted(keys.items, offset)), limit * base
        known = [start * base + ngram[place] for start, ngram in zip(known, slots, strict=True)]
    found = b.look_up(number, dict(zip(known, slots.values(), strict=True)), -1)
    rows, kept = shifted(keys.rows, 0), b("Greater", found, -1)
    if last:
        kept = b("And", kept, b("Equal", rows, shifted(keys.rows, last)))
    return b("Compress", b("Add", b("Mul", rows, width), found), kept)
