"""Runs a built graph as a managed program, and as its ONNX expansion on plain onnxruntime."""

import numpy as np
import onnxruntime
import pytest

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.finishing import finish, pruned
from bridge.dotnet.managed_session import ManagedSession
from bridge.managed import Compiler
from bridge.validation import Export


def _both(build, feeds):
    b = Builder()
    kinds = [ir.DataType.STRING if x.dtype == object else ir.DataType.from_numpy(x.dtype) for x in feeds]
    made = build(b, *(b.input(f"x{at}", kinds[at], ["N", *x.shape[1:]]) for at, x in enumerate(feeds)))
    for at, value in enumerate(made if isinstance(made, list | tuple) else [made]):
        b.output(f"y{at}", value, None)
    export = finish(pruned(b), b, ())
    program = Compiler().compiled(export)
    assert isinstance(program, bytes), program.failure
    return onnxruntime.InferenceSession(export.content), ManagedSession(Compiler().sealed(program, {}))


def _assert_same(build, *feeds, rtol=None):
    peer, ours = _both(build, feeds)
    named = {given.name: feeds[int(given.name[1:])] for given in peer.get_inputs()}
    together = ours.run(None, named)
    for actual, expected in zip(together, peer.run(None, named), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            limit = (1e-5 if expected.dtype == np.float32 else 1e-12) if rtol is None else rtol
            np.testing.assert_allclose(actual, expected, rtol=limit, atol=limit)
        else:
            assert actual.tolist() == expected.tolist()
    for row in range(min(5, len(feeds[0]))):
        alone = ours.run(None, {name: x[row : row + 1] for name, x in named.items()})
        for one, many in zip(alone, together, strict=True):
            np.testing.assert_array_equal(one[0], many[row][: one.shape[1]] if one.ndim > 1 else many[row])


@pytest.fixture
def assert_same():
    """Takes `build(builder, *inputs)`, which gives one value or several, and an array for each input.

    Give 150 rows or more, so that blocks run too. A row must get the very same answer alone.
    """
    return _assert_same


@pytest.fixture
def run_managed():
    """Takes the same, and gives the program's outputs."""
    return lambda build, *feeds: _both(build, feeds)[1].run(None, {f"x{at}": x for at, x in enumerate(feeds)})


def _assert_same_file(model, feeds, session=onnxruntime.InferenceSession, limit=2e-5):
    content = model.SerializeToString()
    program = Compiler().compiled(Export(content))
    assert isinstance(program, bytes), program.failure
    ours = ManagedSession(Compiler().sealed(program, {}))
    results = zip(ours.get_outputs(), ours.run(None, feeds), session(content).run(None, feeds), strict=True)
    for port, actual, expected in results:
        if port.keys:
            by_name = [{str(key): item for key, item in row.items()} for row in expected]
            expected = np.float32([[row[key] for key in port.keys] for row in by_name])
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=limit, atol=limit)
        else:
            assert actual.tolist() == expected.tolist()
    return program


@pytest.fixture
def assert_same_file():
    """Takes a ModelProto and its feeds, and gives the program. `session` opens the peer."""
    return _assert_same_file
