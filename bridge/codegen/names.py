"""Turns any text into C# identifiers, string literals and XML."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import chain, count
from typing import Self

from bridge.errors import InvalidValueError
from bridge.file_names import windows_fault
from bridge.text import printable

_MAX_LENGTH = 100
_KEYWORDS = """
    abstract as base bool break byte case catch char checked class const continue decimal default delegate do
    double else enum event explicit extern false finally fixed float for foreach goto if implicit in int
    interface internal is lock long namespace new null object operator out override params private protected
    public readonly ref return sbyte sealed short sizeof stackalloc static string struct switch this throw
    true try typeof uint ulong unchecked unsafe ushort using virtual void volatile while var nameof
""".split()  # noqa: SIM905
_OBJECT_MEMBERS = """
    Equals Finalize GetHashCode GetType MemberwiseClone ReferenceEquals ToString
""".split()  # noqa: SIM905
# A class or a namespace of one of these names would hide something that the generated code uses.
_USED_NAMES = """
    AppContext ArgumentException ArgumentNullException Array Assert BFloat16 Convert CountdownEvent
    CultureInfo DenseTensor Dictionary EmptySequences Enum Enumerable Fact Feed File Float16
    FormatException IDisposable InferenceSession Input InputRule Interlocked InvalidOperationException
    MemoryStream MetadataJson MethodImplOptions ModelFile ModelSession NamedDimensions NodeMetadata
    NumberStyles ObjectDisposedException OnnxTestCase OnnxValueType OrtAllocator OrtMemoryInfo OrtValue
    OrtValues Output Path RowChecks RunOptions SessionOptions Stream StringBuilder ValueRule Vector Volatile
""".split()  # noqa: SIM905
_CLASS_MEMBERS = ["Classes", "Dispose", "Predict", "Run", "System", "Microsoft", "Xunit", "Tests"]
_CLASS_MEMBERS += ["IModel", "Info", "ModelInfo"]


@dataclass(frozen=True)
class ClassName:
    """A name such as Shop.Churn. `namespace` is "" for a name without a dot."""

    namespace: str
    stem: str

    @classmethod
    def parse(cls, name: str) -> Self:
        """Raise InvalidValueError for a name that would not compile without warnings."""
        namespace, _, stem = name.rpartition(".")
        for part in name.split("."):
            if not part or part[0].isdigit() or not all(c == "_" or _is_legal(c) for c in part):
                fault = "each part between dots must be letters, digits and _, and not start with a digit"
            elif part in _KEYWORDS:
                fault = f"{part} is a keyword of C#"
            elif part in _USED_NAMES or (part == stem and part in _CLASS_MEMBERS + _OBJECT_MEMBERS):
                fault = f"the generated code uses {part} for something else"
            elif part == stem and not any(c.isupper() for c in part) and part.isascii():
                fault = "the class needs a capital letter"
            elif part == stem and (reserved := windows_fault(stem)):
                fault = f"it also names a folder, and {reserved}"
            elif len(name) > _MAX_LENGTH:
                fault = f"it is longer than {_MAX_LENGTH} characters"
            else:
                continue
            raise InvalidValueError(f"{name!r} cannot name the class: {fault}. A good name is Shop.Churn")
        return cls(namespace, stem)

    def __str__(self) -> str:
        return f"{self.namespace}.{self.stem}" if self.namespace else self.stem


def _is_legal(char: str) -> bool:
    """The compiler takes no letter beyond U+FFFF. Unicode 3.2's letters are known to every release of it."""
    kinds = unicodedata.ucd_3_2_0.category(char), unicodedata.category(char)
    return char <= "\uffff" and all(kind[0] == "L" or kind in ("Nd", "Mn", "Mc") for kind in kinds)


def pascal_case(name: str) -> str:
    """sepal_length and SEPAL LENGTH give SepalLength. The result may be empty or start with a digit."""
    words = "".join(c if _is_legal(c) else " " for c in unicodedata.normalize("NFC", name)).split()
    words = [word.lower() if word.isupper() and word.isascii() else word for word in words]
    text = ""
    for word in words:
        first = word[0].upper() if all(map(_is_legal, word[0].upper())) else word[0]
        # Without the mark, x_1_2 and x_12 would be alike.
        text += "_" * (text[-1:].isdigit() and first.isdigit()) + first + word[1:]
    return text[:_MAX_LENGTH]


def property_names(names: Sequence[str], owner: str) -> list[str]:
    """A property of the class `owner` for each name. No two are alike, even if case is ignored."""
    wanted = []
    for name in map(pascal_case, names):
        if not name[:1].isalpha():
            name = owner + name if name else "Value"
        wanted.append(f"{name}Value" if name in (owner, *_OBJECT_MEMBERS) else name)
    return distinct(wanted, names)


def distinct(wanted: Sequence[str], originals: Sequence[str]) -> list[str]:
    """Number the repeats. A name that the model itself spells that way is the last to be changed."""
    natural, taken, names = {name.casefold() for name in wanted}, set[str](), list(wanted)
    for index in sorted(range(len(names)), key=lambda index: wanted[index] != originals[index]):
        stem = wanted[index] + "_" * wanted[index][-1].isdigit()
        numbered: Iterable[str] = (f"{stem}{number}" for number in count(2))
        choices = chain([wanted[index]], (name for name in numbered if name.casefold() not in natural))
        names[index] = next(name for name in choices if name.casefold() not in taken)
        taken.add(names[index].casefold())
    return names


def camel_case(name: str) -> str:
    return name[0].lower() + name[1:] if name[0].isascii() else name


def literal(text: str) -> str:
    """A C# string literal on one line."""

    def spelled(char: str) -> str:
        if char.isprintable():
            return re.sub(r'["\\]', r"\\\g<0>", char)
        return f"\\u{ord(char):04X}" if char <= "\uffff" else f"\\U{ord(char):08X}"

    return f'"{"".join(map(spelled, text))}"'


def xml_text(text: object) -> str:
    """Text for one line of a documentation comment."""
    return escape(printable(str(text)), quote=False)
