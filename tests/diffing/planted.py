"""Pairs of tensors from real Pillow and real SkiaSharp, with known mistakes planted on SkiaSharp's side."""

import io
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import sklearn.datasets
from PIL import Image

from bridge import ir
from bridge.diffing import explain
from bridge.dotnet import locate

PHOTOS = sorted((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg"))
SIZES = [(224, 224), (224, 224), (299, 299), (128, 96), (160, 256), (64, 64), (416, 416)]
PILLOW_FILTERS = ["NEAREST", "BILINEAR", "BICUBIC", "LANCZOS", "BOX"]
SKIA_FILTERS = ["nearest", "linear", "mipmap", "mitchell", "catmull-rom"]
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
FORMULAS = {
    "bytes": lambda x: x,
    "unit": lambda x: x / np.float32(255),
    "signed": lambda x: x / np.float32(127.5) - 1,
    "imagenet": lambda x: (
        (x / np.float32(255) - np.resize(MEAN, x.shape[-1])) / np.resize(DEVIATION, x.shape[-1])
    ),
}
# A program makes at most one mistake of each group. Each has the kind that should name it.
GROUPS = [
    {"bgr": "channels", "rgba": "channels", "argb": "channels"},
    {"scale": "scale", "normalization": "normalization"},
    {"axes": "axes", "layout": "layout"},
    {"upside-down": "reversed", "mirrored": "reversed"},
    {"center": "crop", "zoom": "crop", "corner": "crop", "letterbox": "crop"},
]
HARMLESS = {"resampling", "noise"}


@dataclass
class Pair:
    label: str
    a: np.ndarray
    b: np.ndarray
    planted: set

    def named(self):
        return {cause.kind for cause in explain(ir.tensor(self.a), ir.tensor(self.b))}


def build_skia(folder):
    """Build the C# program. Returns a function from (file, size, filter, framing) jobs to RGBA arrays."""
    sdk = shutil.which("dotnet", path=locate.dotnet_root())
    shutil.copytree(Path(__file__).parent / "SkiaPictures", folder, dirs_exist_ok=True)
    subprocess.run([sdk, "build", "-m:1", "--use-current-runtime", "-o", "out"], cwd=folder, check=True)
    return lambda jobs: _resized([sdk, folder / "out/SkiaPictures.dll"], jobs)


def _resized(command, jobs):
    lines = "".join(f"{path}\t{w}\t{h}\t{how}\t{framing}\n" for path, (w, h), how, framing in jobs)
    stream = io.BytesIO(
        subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
    )
    return [np.frombuffer(stream.read(w * h * 4), np.uint8).reshape(h, w, 4) for _, (w, h), _, _ in jobs]


def pillow(path, size, how="BILINEAR"):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling[how]))


def pairs(skia, folder, seed, count, photos=PHOTOS):
    """Random parts of the photographs, in random sizes, filters and formulas, with up to three mistakes."""
    random, jobs, plans = Random(seed), [], []
    for index in range(count):
        slips = {}
        for group in random.sample(GROUPS, index % 4):
            slips.update([random.choice(list(group.items()))])
        size, path = random.choice(SIZES), folder / f"{seed}-{index}.jpg"
        part = _part(random, random.choice(photos), size)
        part.save(path, quality=92)
        theirs = path.with_suffix(".again.jpg") if random.random() < 0.3 else path
        if theirs != path:
            part.save(theirs, quality=random.randint(50, 85))
        framing = next((slip for slip, kind in slips.items() if kind == "crop"), "stretch")
        jobs.append((theirs, size, random.choice(SKIA_FILTERS), framing))
        plans.append((path, random.choice(PILLOW_FILTERS), slips))
    for (path, how, slips), job, rgba in zip(plans, jobs, skia(jobs), strict=True):
        a, b, formulas = _tensors(random, pillow(path, job[1], how), rgba, slips)
        yield Pair(f"{path.name} {job[1]} {how} {job[2]} {formulas} {list(slips)}", a, b, set(slips.values()))


def _part(random, photo, size):
    """A part whose proportions are not those of `size`, so that cropping differs from stretching."""
    with Image.open(photo) as image:
        aspect = size[0] / size[1] * random.uniform(1.15, 1.8) ** random.choice([-1, 1])
        width = min(image.width, image.height * aspect) * random.uniform(0.7, 1)
        left, top = (
            random.uniform(0, spare) for spare in (image.width - width, image.height - width / aspect)
        )
        return image.convert("RGB").crop((left, top, left + width, top + width / aspect))


def _tensors(random, rgb, rgba, slips):
    ours = theirs = random.choice(list(FORMULAS))
    if "scale" in slips:
        ours, theirs = random.sample(["bytes", "unit"], 2)
    if "normalization" in slips:
        ours, theirs = random.sample(
            [random.choice(["signed", "imagenet"]), random.choice(["bytes", "unit"])], 2
        )
    orders = {"bgr": [2, 1, 0], "rgba": [0, 1, 2, 3], "argb": [3, 0, 1, 2]}
    wrong = rgba[:: -1 if "upside-down" in slips else 1, :: -1 if "mirrored" in slips else 1]
    order = next((orders[slip] for slip in slips if slip in orders), [0, 1, 2])
    b = FORMULAS[theirs](wrong[..., order]) if len(order) == 3 else FORMULAS[theirs](wrong)[..., order]
    a = FORMULAS[ours](rgb)
    layout, other = random.sample([(2, 0, 1), (0, 1, 2)], 2)
    a, shape = a.transpose(layout), b.transpose(layout).shape
    b = b.transpose(other if slips.keys() & {"axes", "layout"} else layout)
    b = b.reshape(shape) if "layout" in slips else b
    dtype = random.choice([np.float32, np.float32, np.float16, np.float64])
    return *(np.ascontiguousarray(x[None], x.dtype if x.dtype == np.uint8 else dtype) for x in (a, b)), (
        ours,
        theirs,
    )


def score(pairs):
    """The number of planted mistakes, those that were missed, and the causes that were invented."""
    planted, missed, invented = 0, [], []
    for pair in pairs:
        named = pair.named()
        planted += len(pair.planted)
        missed += [(kind, pair.label) for kind in pair.planted - named]
        invented += [(kind, pair.label) for kind in named - pair.planted - HARMLESS]
    return planted, missed, invented
