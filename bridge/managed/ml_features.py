"""The operators of ai.onnx.ml that prepare features and outputs, as ONNX Runtime computes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge.building.operations.lookup import Lookup
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING
from bridge.ir.tensors import Array
from bridge.managed.arithmetic import cast
from bridge.managed.one_hots import one_hot
from bridge.managed.operations import look_up
from bridge.managed.program import Program, lowers
from bridge.managed.shapes import moved
from bridge.managed.values import Keyed, dtype_of, held, lacks

_KINDS = {"string": (object, "_Unused"), "int64": (np.int64, -1), "float": (np.float32, -0.0)}


def labels_of(texts: Sequence[str], integers: Sequence[int]) -> Array:
    return np.array(texts, object) if len(texts) else np.array(integers, np.int64)


def _mapped(p: Program, x: Any, keys: Array, values: Array, default: Any, *, first_wins: bool) -> Any:
    """`first_wins` says which value a key gets that is listed twice."""
    keys, values = (one if first_wins else one[::-1] for one in (held(keys), values))
    if len(keys) != len(values) or (dtype_of(x) is STRING) != (dtype_of(keys) is STRING):
        raise ValueError("the keys do not match the values or the input")
    kept = np.unique(keys, return_index=True)[1]
    return look_up(p, Lookup(keys[kept], np.append(values[kept], np.array(default, values.dtype))), x)


@lowers("ai.onnx.ml.LabelEncoder")
def _label_encoder(p: Program, x: Any, **how: Any) -> Any:
    if classes := how.pop("classes_strings", None):
        return _category_mapper(p, x, classes, range(len(classes)), **how)

    def listed(part: str) -> Array:
        [name] = [name for name in how if name.startswith(part)]
        kind = name.removeprefix(part).removesuffix("s")
        return np.asarray(how[name], _KINDS[kind][0] if kind in _KINDS else None)

    keys, values = listed("keys_"), listed("values_")
    if p.ml_opset < 4 and len(keys) == len(values):  # A key of NaN matched nothing then.
        keys, values = keys[keys == keys], values[keys == keys]
    kind = dtype_of(values).name.lower()
    default = how.get(f"default_{kind}", _KINDS[kind][1] if kind in _KINDS else -(values.dtype.kind == "i"))
    return _mapped(p, x, keys, values, how.get("default_tensor", default), first_wins=True)


@lowers("ai.onnx.ml.CategoryMapper")
def _category_mapper(
    p: Program,
    x: Any,
    cats_strings: Sequence[str],
    cats_int64s: Sequence[int],
    default_string: str = "_Unused",
    default_int64: int = -1,
) -> Any:
    texts, integers = np.array(cats_strings, object), np.array(cats_int64s, np.int64)
    table = (texts, integers, default_int64) if dtype_of(x) is STRING else (integers, texts, default_string)
    return _mapped(p, x, *table, first_wins=False)


@lowers("ai.onnx.ml.OneHotEncoder")
def _one_hot_encoder(
    p: Program, x: Any, cats_strings: Sequence[str] = (), cats_int64s: Sequence[int] = (), zeros: int = 1
) -> Any:
    keys = labels_of(cats_strings, cats_int64s)
    x = x if dtype_of(x) is STRING else cast(p, x, INT64)
    codes = _mapped(p, x, keys, np.arange(len(keys)), len(keys), first_wins=False)
    return one_hot(p, codes if zeros else _below(p, codes, len(keys)), len(keys))


def _below(p: Program, codes: Any, count: int) -> Any:
    """The same codes. A row with a higher one fails, as it does in ONNX Runtime."""
    return p("Gather", np.arange(count), codes)


@lowers("ai.onnx.ml.Scaler")
def _scaler(p: Program, x: Any, offset: Sequence[float], scale: Sequence[float]) -> Any:
    x = x if dtype_of(x) is DOUBLE else cast(p, x, FLOAT)
    offsets, scales = (_by_column(x, own) for own in (offset, scale))
    return cast(p, p("Mul", p("Sub", x, offsets), scales), FLOAT)


def _by_column(x: Any, numbers: Sequence[float]) -> Array:
    if len(x.shape) > 2 and len(numbers) > 1:
        lacks("an input of more than two axes")
    return np.broadcast_to(np.array(numbers, dtype_of(x).numpy()), x.shape[-1:])


@lowers("ai.onnx.ml.Imputer")
def _imputer(
    p: Program,
    x: Any,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0,
    replaced_value_int64: int = 0,
) -> Any:
    is_float = dtype_of(x).is_floating_point()
    fillers = imputed_value_floats if is_float else imputed_value_int64s
    missing = replaced_value_float if is_float else replaced_value_int64
    flags = p("IsNaN", x) if np.isnan(missing) else p("Equal", x, missing)
    return p("Where", flags, _by_column(x, fillers if len(fillers) == x.shape[-1] else [fillers[0]]), x)


@lowers("ai.onnx.ml.Normalizer")
def _normalizer(p: Program, x: Any, norm: str = "MAX") -> Any:
    """The norm MAX is the highest item, and not the largest."""
    if len(x.shape) > 2:
        lacks("an input of more than two axes")
    x = cast(p, x, FLOAT)
    terms = p("Where", p("IsNaN", x), float(np.finfo(np.float32).min), x) if norm == "MAX" else x
    size = p({"MAX": "ReduceMax", "L1": "ReduceL1", "L2": "ReduceL2"}[norm], terms, axes=[-1])
    return p("Div", x, p("Where", p("Equal", size, 0), 1, size))


@lowers("ai.onnx.ml.Binarizer")
def _binarizer(p: Program, x: Any, threshold: float = 0) -> Any:
    """A row with NaN fails, as it does in ONNX Runtime."""
    above = cast(p, p("Greater", x, threshold), INT64)
    return cast(p, _below(p, p("Where", p("IsNaN", x), 2, above), 2), dtype_of(x))


@lowers("ai.onnx.ml.ArrayFeatureExtractor")
def _extractor(p: Program, x: Any, indices: Any) -> Any:
    return p("Gather", moved(x, np.atleast_2d), moved(indices, np.ravel), axis=-1)


@lowers("ai.onnx.ml.FeatureVectorizer")
def _vectorizer(p: Program, *inputs: Any, inputdimensions: Sequence[int]) -> Any:
    parts = []
    for x, width in zip(inputs, inputdimensions, strict=True):
        part = p("Slice", p("Flatten", moved(cast(p, x, FLOAT), np.atleast_2d)), [0], [width], [1])
        parts += [part, np.zeros((part.shape[0], width - part.shape[1]), np.float32)]
    return p("Concat", *parts, axis=1)


@lowers("ai.onnx.ml.ZipMap")
def _zip_map(
    p: Program, x: Any, classlabels_strings: Sequence[str] = (), classlabels_int64s: Sequence[int] = ()
) -> Keyed:
    keys = labels_of(classlabels_strings, classlabels_int64s).tolist()
    if moved(x, np.atleast_2d).shape != (1, len({*keys})) or len(keys) != len({*keys}):
        raise ValueError("there is not one label for each score")
    return Keyed(keys, moved(x, np.atleast_2d))
