"""Trains a small ML.NET pipeline in C#, and catches its faulty export."""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    data, model = Path(folder, "rows.csv"), Path(folder, "model.zip")
    points = [(round(2 * math.sin(i * 1.7), 1), round(math.cos(i * 0.9), 1)) for i in range(120)]
    data.write_text("Gain,Drift,Label\n" + "".join(f"{a},{b},{a + b > 0}\n" for a, b in points))
    project = Path(__file__).parent
    subprocess.run(["dotnet", "run", "--project", project, "--", data, model], check=True)
    sys.exit(subprocess.run([sys.executable, "-m", "bridge", "validate", model, "--data", data]).returncode)
