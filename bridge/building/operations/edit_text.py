"""Measures, cuts, splits and recases texts [N, 1]. Lengths and places count code points, as Python's do."""

from collections.abc import Sequence
from dataclasses import dataclass

from bridge.building.builder import Builder
from bridge.building.operations.lookup import look_up
from bridge.building.text import characters, flat
from bridge.building.text.normalizing import Changes, normalized
from bridge.building.values import INT64, STRING, Value


def listed(b: Builder, texts: Value) -> Value:
    """The texts as a list, and then a spare one, since the text operators fail on a batch with no letters."""
    return b("Concat", b("Reshape", texts, [-1]), ["a"], axis=0)


def as_column(b: Builder, results: Value) -> Value:
    """The results for `listed` texts, as [N, 1]."""
    return b.cut(b("Reshape", results, [-1, 1]), 0, -1, 0)


def total(b: Builder, flags: Value) -> Value:
    return b("ReduceSum", b.cast(flags, INT64), axes=[1])


def _places(b: Builder, parts: Value) -> Value:
    return b("Range", 0, b("Gather", b("Shape", parts), 1), 1)


@dataclass(frozen=True)
class TextLength:
    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        letters = characters.tokenized(b, listed(b, inputs[0]))
        return [as_column(b, total(b, characters.is_filled(b, letters)))]


@dataclass(frozen=True)
class SliceText:
    """Python's `text[start:stop]`."""

    start: int
    stop: int | None

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        letters = characters.tokenized(b, listed(b, inputs[0]))
        if self.start >= 0 and (self.stop or 0) > self.start:
            letters = b("Concat", b.cut(letters, self.start, self.stop or 0, 1), _blank(b, letters), axis=1)
            return [as_column(b, flat.joined(b, letters, 2))]
        places = _places(b, letters)
        from_end = b("Sub", places, total(b, characters.is_filled(b, letters)))
        kept = b("GreaterOrEqual", from_end if self.start < 0 else places, self.start)
        if self.stop is not None:
            kept = b("And", kept, b("Less", from_end if self.stop < 0 else places, self.stop))
        return [as_column(b, flat.joined(b, b("Where", kept, letters, ""), 2))]


def _blank(b: Builder, like: Value) -> Value:
    return b.filled(like, 1, "", STRING)


@dataclass(frozen=True)
class SplitText:
    """Gives `text.split(separator, limit)[index]`, or else the empty text, and the number of parts."""

    separator: str
    limit: int
    index: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        return picked(b, *_split(b, inputs[0], self.separator, self.limit), self.index)


def picked(b: Builder, parts: Value, count: Value, index: int) -> tuple[Value, Value]:
    """Of the `count` parts of each `listed` text: the one at `index` or the empty text, and their number."""
    at = b("Add", b("Mul", count, int(index < 0)), index)
    exists = b("And", b("Greater", at, -1), b("Less", at, count))
    part = b("Where", exists, b("GatherElements", parts, b("Where", exists, at, 0), axis=1), "")
    return as_column(b, part), as_column(b, count)


@dataclass(frozen=True)
class ReplaceText:
    """Python's `text.replace(old, new, limit)`, where `old` is not empty."""

    old: str
    new: str
    limit: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        parts, count = _split(b, inputs[0], self.old, self.limit)
        if self.new:
            is_followed = b("Less", b("Add", _places(b, parts), 1), count)
            parts = b("StringConcat", parts, b("Where", is_followed, self.new, ""))
        return [as_column(b, flat.joined(b, parts, 2))]


@dataclass(frozen=True)
class JoinWords:
    """Joins the words of texts, which have spaces between them, and leaves out those that are `dropped`."""

    separator: str
    dropped: tuple[str, ...]

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        words, _ = _split(b, inputs[0], " ", -1)
        stays = look_up(b, words, dict.fromkeys(("", *self.dropped), 0), 1)
        before = b("Where", b("Greater", b("CumSum", stays, 1), 1), self.separator, "")
        kept = b("Where", b("Equal", stays, 1), b("StringConcat", before, words), "")
        return [as_column(b, flat.joined(b, kept, 2))]


def _split(b: Builder, texts: Value, separator: str, limit: int) -> tuple[Value, Value]:
    """ONNX Runtime finds no part in the empty text, and Python one."""
    most = {"maxsplit": limit} if limit >= 0 else {}
    parts, count = b.all("StringSplit", listed(b, texts), delimiter=separator, **most)
    count = b("Reshape", count, [-1, 1])
    return parts, b("Where", b("Equal", count, 0), 1, count)


@dataclass(frozen=True, eq=False)
class ChangeLetters:
    changes: Changes

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        return [as_column(b, normalized(b, listed(b, inputs[0]), self.changes, None, ()))]
