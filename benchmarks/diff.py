"""Times `diff` of two 3x1024x1024 pictures against loading and comparing them with numpy."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import PIL
import sklearn.datasets
from measure import Ratio, median_seconds, show
from PIL import Image

from bridge import diffing
from bridge.ir.tensors import Array
from bridge.report.diff_report import diff_content

LIMIT = 10
MEAN, DEVIATION = np.float32([[[0.485]], [[0.456]], [[0.406]]]), np.float32([[[0.229]], [[0.224]], [[0.225]]])


def picture(name: str, how: Image.Resampling, box: tuple[int, int, int, int] | None = None) -> Array:
    image = Image.fromarray(sklearn.datasets.load_sample_image(name)).resize((1024, 1024), how, box)
    return np.asarray(image, np.float32).transpose(2, 0, 1)


def load_and_compare(a: Path, b: Path) -> bool:
    return np.allclose(np.load(a), np.load(b), rtol=1e-3, atol=1e-7)


def report(a: Path, b: Path) -> None:
    diff_content(diffing.diff(a, b))


def main() -> int:
    right = picture("china.jpg", Image.Resampling.BICUBIC)
    other = picture("china.jpg", Image.Resampling.BILINEAR)
    cropped = picture("china.jpg", Image.Resampling.BILINEAR, (106, 0, 533, 427))
    normalized = (right / 255 - MEAN) / DEVIATION
    pairs = {
        "Another filter": (right / 255, other / 255, "resampling"),
        "Another filter, BGR and scale": (right / 255, other[::-1], "channels scale resampling"),
        "Crop, layout and normalization": (
            normalized,
            cropped.transpose(1, 2, 0).reshape(right.shape),
            "layout normalization crop",
        ),
        "Exactly BGR and normalization": (normalized, right[::-1], "channels normalization"),
        "Two different pictures": (right, picture("flower.jpg", Image.Resampling.BICUBIC), ""),
    }
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        a, b = Path(folder, "a.npy"), Path(folder, "b.npy")
        for work, (ours, theirs, kinds) in pairs.items():
            np.save(a, np.ascontiguousarray(ours))
            np.save(b, np.ascontiguousarray(theirs))
            if (found := [cause.kind for cause in diffing.diff(a, b).entries[0].causes]) != kinds.split():
                sys.exit(f"{work}: expected the causes {kinds.split()}, got {found}")
            contenders = {"ours": partial(report, a, b), "peer": partial(load_and_compare, a, b)}
            seconds = median_seconds(contenders, clock=time.process_time)
            ratios.append(Ratio(f"`diff`: {work}", seconds["ours"] * 1e3, seconds["peer"] * 1e3, LIMIT, "ms"))
    return show(ratios, "numpy", {"numpy": np.__version__, "Pillow": PIL.__version__})


if __name__ == "__main__":
    sys.exit(main())
