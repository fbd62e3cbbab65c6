"""Stop words in a language that a column names for each row."""

from collections import defaultdict

from bridge import ir
from bridge.mlnet import runtime
from bridge.mlnet.repairs.step import Step

_LANGUAGES = (
    "English French German Dutch Danish Swedish Italian Spanish Portuguese Portuguese_Brazilian "
    "Norwegian_Bokmal Russian Polish Czech Arabic Japanese"
)


def is_kept(step: Step, place: int, lowered: ir.Value) -> ir.Value:
    """Which words, given in lower case, stay. A row that names no known language takes the stage's own."""
    b, names = step.b, _LANGUAGES.split()
    column, default = (step.get(f"_columns.{place}.{name}") for name in ("LanguageColumn", "Language"))
    bits = {name: 2**index for index, name in enumerate(names)}
    stopped_in: dict[str, int] = defaultdict(int)
    for name in names:
        for word in ("", *runtime.stop_words(name)):
            stopped_in[word] |= bits[name]
    of_row = b("Gather", [bits[default], *bits.values()], b.place_in(step.inputs[column].items, names))
    of_word = b("Gather", [0, *stopped_in.values()], b.place_in(lowered, stopped_in))
    return b("Equal", b("BitwiseAnd", of_word, of_row), 0)
