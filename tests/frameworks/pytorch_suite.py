"""Real PyTorch modules and their real exports. `./dev test pytorch` runs this in its own environment."""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import bridge
from bridge.cli import main
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError

pytestmark = [pytest.mark.slow(suite="pytorch"), pytest.mark.filterwarnings("ignore")]
IMAGES = np.random.default_rng(0).normal(size=(24, 3, 8, 6)).astype(np.float32)
ROWS = np.ascontiguousarray(IMAGES[:, 0, 0, :4])


@pytest.fixture(scope="module", autouse=True)
def engines(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("pytorch")), engines_kept():
        yield


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(sys, "path", [*sys.path])


def traced(module, inputs, open_axes=(0,)):
    axes = {name: {axis: f"d{axis}" for axis in open_axes} for name in inputs}
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(module, tensors, "net.onnx", input_names=[*inputs], dynamic_axes=axes, dynamo=False)
    return "net.onnx"


def convnet():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(96, 5)
    return nn.Sequential(*layers)


def exit_code(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["validate", *arguments, "--onnx", "net.onnx"])
    return ended.value.code


class Flattens(nn.Module):
    def forward(self, x):
        return x.reshape(int(x.shape[0]), -1).sum(1, keepdim=True)


class Loops(nn.Module):
    def forward(self, x):
        return torch.stack([x[row] * 2 for row in range(len(x))])


class Branches(nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[0] < 100 and x.abs().max() < 1000 else x.sign()


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.lstm = nn.Embedding(50, 4), nn.LSTM(4, 3, batch_first=True)

    def forward(self, mask, ids):
        assert not torch.is_grad_enabled() or torch.jit.is_tracing()
        states = self.lstm(self.words(ids))[0] * mask[..., None]
        return {"states": states, "best": states.sum(1).argmax(1)}


def test_a_module_in_training_runs_in_eval_mode_and_is_left_as_it_was():
    net = convnet()
    file = traced(net, {"x": IMAGES[:2]})
    net[1].eval()
    result = bridge.validate(net, torch.from_numpy(IMAGES).requires_grad_(), onnx=file)
    assert (result.verdict, result.framework, result.versions["torch"]) == (
        "agrees",
        "PyTorch",
        torch.__version__,
    )
    assert (net.training, net[1].training, net[3].training) == (True, False, True)
    assert net[1].num_batches_tracked == 0
    assert bridge.validate(convnet(), IMAGES, onnx=file).verdict == "differs"


@pytest.mark.parametrize("size", [1, 4, 24])
@pytest.mark.parametrize(
    ("module", "open_axes"), [(nn.Linear(4, 2), ()), (Flattens(), (0,)), (Loops(), (0,))]
)
def test_a_batch_size_in_the_export_is_caught(module, open_axes, size):
    result = bridge.validate(module, ROWS, onnx=traced(module, {"x": ROWS[:size]}, open_axes))
    assert result.exit_code == 1
    assert "batch size" in result.cause


def test_probes_reach_a_branch_that_tracing_left_out():
    file = traced(Branches(), {"x": ROWS})
    assert bridge.validate(Branches(), ROWS, onnx=file).verdict == "agrees"
    assert bridge.validate(Branches(), ROWS, onnx=file, probe=True).verdict == "differs"


def test_token_ids_with_a_mask_and_an_open_length():
    ids = np.random.default_rng(0).integers(50, size=(20, 9))
    net, inputs = Tagger(), {"mask": ids > 5, "ids": ids}
    file = traced(net, {name: array[:1, :4] for name, array in inputs.items()}, (0, 1))
    assert bridge.validate(net, inputs, onnx=file).verdict == "agrees"
    assert bridge.validate(net, tuple(map(torch.from_numpy, inputs.values())), onnx=file).verdict == "agrees"


def test_a_function_around_a_module_in_training_is_refused():
    net = convnet()
    with pytest.raises(InvalidValueError, match="is in training mode"):
        bridge.validate(lambda x: net(torch.from_numpy(x)), IMAGES, onnx=traced(net, {"x": IMAGES}))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("net.pt", torch.save),
        ("net.zip", torch.save),
        ("old.pth", lambda net, name: torch.save(net, name, _use_new_zipfile_serialization=False)),
        ("script.pt", lambda net, name: torch.jit.script(net).save(name)),
        (
            "net.pt2",
            lambda net, name: torch.export.save(
                torch.export.export(
                    net.eval(), (torch.zeros(2, 3, 8, 6),), dynamic_shapes=({0: torch.export.Dim("n")},)
                ),
                name,
            ),
        ),
    ],
)
def test_the_command_loads_each_kind_of_file(name, save):
    traced(net := convnet(), {"x": IMAGES[:1]})
    save(net, name)
    np.savez("rows.npz", x=IMAGES)
    assert exit_code(name, "--data", "rows.npz") == 0


def test_the_command_imports_a_module_and_reads_a_csv_file():
    Path("my_net.py").write_text("import torch\ntorch.manual_seed(0)\nnet = torch.nn.Linear(4, 2)")
    traced(nn.Linear(4, 2), {"x": ROWS})
    np.savetxt("rows.csv", ROWS, delimiter=",", header="a,b,c,d", comments="")
    assert exit_code("my_net:net", "--data", "rows.csv", "--probe") == 0


def test_weights_alone_are_no_model(capsys):
    traced(net := convnet(), {"x": IMAGES})
    torch.save({"epoch": 3, "model": net.state_dict()}, "net.pt")
    assert exit_code("net.pt") == 2
    assert "only weights" in capsys.readouterr().err
