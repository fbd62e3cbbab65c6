"""The public functions show their keywords, and refuse others before they open anything."""

import inspect
import pydoc
from dataclasses import fields
from typing import get_type_hints

import pytest

import bridge
from bridge import mlnet
from bridge.validation.keywords import ExportKeywords, ValidateKeywords
from bridge.validation.options import Options

FUNCTIONS = [
    (bridge.validate, "columns", "opset"),
    (mlnet.validate, "columns", "opset"),
    (bridge.export, "opset", "columns"),
    (mlnet.export, "opset", "columns"),
]


@pytest.mark.parametrize(("function", "own", "foreign"), FUNCTIONS)
def test_help_shows_each_keyword_with_its_type_default_and_meaning(function, own, foreign):
    text, parameters = pydoc.plain(pydoc.render_doc(function)), inspect.signature(function).parameters
    assert "batch_size: int = 1024" in text and "The rows in one call" in text and "**" not in text
    assert own in parameters and foreign not in parameters
    assert all(name in function.__doc__ for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY)


@pytest.mark.parametrize(("function", "own", "foreign"), FUNCTIONS)
def test_a_keyword_of_the_other_function_is_refused_before_the_model_is_read(function, own, foreign):
    with pytest.raises(bridge.InvalidTypeError, match=f"no option '{foreign}', only .*{own}"):
        function("absent.zip", None, "model.onnx", **{foreign: None})


def test_the_keywords_are_the_options_with_their_types():
    options = {option.name: option.type for option in fields(Options) if option.init}
    assert get_type_hints(ValidateKeywords) | get_type_hints(ExportKeywords) == options
