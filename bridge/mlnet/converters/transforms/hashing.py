"""Hashes values to keys. OneHotHashEncoding is this stage and then KeyToVector."""

from collections.abc import Iterator

from bridge.building.operations.hash import Hash
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence, Step

_IS_OLD = "_nonOnnxExportableVersion"


class Hashing(Converter):
    pattern = "^HashingTransformer"

    def convert(self, step: Step) -> None:
        old, members = step.get(_IS_OLD), ("Seed", "NumberOfBits", "Combine", "UseOrderedHashing")
        for place, (output, source) in enumerate(step.pairs):
            seed, bits, combines, ordered = (step.get(f"_columns.{place}.{name}") for name in members)
            given = step.source(source)
            if given.dtype.is_string():
                step.repaired(
                    "text hashes",
                    "hashes the bytes that ML.NET hashes for any text, trimmed, "
                    "and gives the empty text no key",
                )
            elif old or combines or (ordered and given.shape):
                step.repaired(
                    "number hashes",
                    "writes the ordered, combined and older hashes of numbers, which ML.NET does not export",
                )
            elif given.dtype.is_floating_point():
                step.repaired("missing hashes", "hashes NaN to the missing key, and -0 as 0")
            key_type = given.dtype if given.key_count else None
            operation = Hash(seed, bits, combines and bool(given.shape), ordered, old, key_type)
            step.apply(output, operation, step.value(source))

    def failed_export(self, step: Evidence) -> Iterator[str]:
        if any(step.get("_columns.*.Combine")):
            yield "Hashing a whole vector to one key does not export. Pass combine: false."
        if any(step.get("_columns.*.UseOrderedHashing")):
            yield "Ordered hashing of a vector does not export. Pass useOrderedHashing: false."

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if step.get(_IS_OLD):
            yield "The model hashes as ML.NET did before 1.5, and the graph as it does since. Train it again."
        if step.has_nan or "" in step.texts:
            yield "The graph hashes NaN and empty text, for which ML.NET gives the key 0. Replace them first."
        if any(text != text.strip(" ") for text in step.texts):
            yield "The graph hashes leading and trailing spaces, which ML.NET ignores. Trim the text first."
        if not "".join(step.texts).isascii():
            yield (
                "ML.NET hashes non-ASCII text by other bytes than its UTF-8, unlike ONNX. Use MapValueToKey."
            )
