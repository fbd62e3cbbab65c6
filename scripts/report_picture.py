"""Writes docs/report.png, the top of the HTML report on the model of examples/sklearn/faulty.py."""

import io
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import firefox
from PIL import Image
from publish import ROOT

WIDTH, HEIGHT = 900, 552


def main() -> None:
    training = (ROOT / "examples/sklearn/faulty.py").read_text("utf-8").partition("\nstock = ")[0]
    example: dict[str, Any] = {}
    exec(training, example)
    with tempfile.TemporaryDirectory() as folder, firefox.start() as browser:
        Path(folder, "model.pkl").write_bytes(pickle.dumps(example["model"]))
        example["rows"].to_csv(Path(folder, "rows.csv"), index=False)
        command = ["validate", "model.pkl", "--data", "rows.csv", "--html", "report.html"]
        subprocess.run([sys.executable, "-m", "bridge", *command], cwd=folder, check=False)
        browser.set_window_size(WIDTH, HEIGHT + 200)
        browser.get(Path(folder, "report.html").as_uri())
        picture = Image.open(io.BytesIO(browser.get_screenshot_as_png()))
    picture.convert("RGB").crop((0, 0, WIDTH, HEIGHT)).quantize(128).save(ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
