"""The C# loader on a 256 MiB raw tensor, beside File.ReadAllBytes. Each run is a new process."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Median, Ratio, show

from bridge import ir, testdata

MIB = 2**20
SIZE = 256 * MIB
LAST = 7.5
ROUNDS = 9
WORKS = {"file": "`OnnxTestValue.Load`", "case": "`OnnxTestCase.Load`"}


def write_case(folder: Path) -> None:
    x, y = ir.val("x", np.float32, ["N"]), ir.val("y", np.int64, [])
    model = ir.Model(ir.Graph([x], [y], nodes=[ir.node("Size", [x], outputs=[y])]), opset_imports={"": 21})
    values = np.random.default_rng(0).random(SIZE // 4, np.float32)
    values[-1] = LAST
    data_set = testdata.bind(model, [values], [values.size])
    testdata.save_case(testdata.Case("large", model, data_sets=[data_set]), folder)


def main() -> int:
    runs: dict[str, list[tuple[float, float]]] = {work: [] for work in ("read", *WORKS)}
    with tempfile.TemporaryDirectory() as scratch:
        built, case = Path(scratch, "built"), Path(scratch, "case")
        project = Path(__file__).with_name("CSharpLoader")
        build = ["dotnet", "build", str(project), "-c", "Release", "-v", "q", "--artifacts-path", str(built)]
        subprocess.run(build, check=True, stdout=sys.stderr)
        program = built / "bin" / "CSharpLoader" / "release" / "CSharpLoader.dll"
        write_case(case)
        for _ in range(ROUNDS):
            for work, figures in runs.items():
                printed = subprocess.check_output(["dotnet", program, work, case], text=True)
                seconds, peak, last, ort, dotnet = printed.split()
                if float(last) != LAST:
                    raise SystemExit(f"{work}: the last element is {last}, not {LAST}")
                figures.append((float(seconds), int(peak) / MIB))
    times = {work: Median.of(seconds for seconds, _ in figures) for work, figures in runs.items()}
    ratios = [Ratio(f"{label}: time", times[work], times["read"], 2) for work, label in WORKS.items()]
    for work, label in WORKS.items():
        ratios.append(Ratio(f"{label}: peak", max(peak for _, peak in runs[work]), SIZE / MIB, 2.2, "MiB"))
    return show(ratios, "`File.ReadAllBytes`, or the file's size", {".NET": dotnet, "ONNX Runtime": ort})


if __name__ == "__main__":
    sys.exit(main())
