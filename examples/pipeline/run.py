"""numpy, a C# step, an ONNX model, an ML.NET model and pandas, in one process."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx.parser

from bridge import dotnet, mlnet

POWER_AND_PEAK = """
<ir_version: 8, opset_import: ["": 17]>
features (float[N,T] signals) => (float[N,2] features) {
    squares = Mul(signals, signals)
    power = ReduceMean<axes = [1]>(squares)
    peak = ReduceMax<axes = [1]>(signals)
    features = Concat<axis = 1>(power, peak)
}"""

project = Path(__file__).parent / "csharp"
subprocess.run(["dotnet", "build", project, "-m:1"], check=True, capture_output=True)
dotnet.load_assembly(project / "bin/Debug/net8.0/Steps.dll")
import Steps  # noqa: E402  (it exists only now)

steps = dotnet.wrap(Steps.Signals)
with tempfile.TemporaryDirectory() as folder:
    steps.Train(f"{folder}/model.zip")
    classifier = mlnet.load(f"{folder}/model.zip")
session = dotnet.InferenceSession(onnx.parser.parse_model(POWER_AND_PEAK))

signals = np.float32(10 + np.outer([0.5, 3, 1], np.sin(np.arange(64) * np.pi / 8)))
steps.Centre(signals.reshape(-1), width=64)  # C# writes to numpy's own memory.
(features,) = session.run(None, {"signals": signals})
frame = classifier.transform({"Features": features}, ["PredictedLabel"]).to_pandas()
alarms = steps.Alarms(frame.assign(Peak=features[:, 1]))  # A DataFrame becomes C# records.
print(alarms.result().to_pandas())
