"""`diff` of pictures that real Pillow and real SkiaSharp decoded and resized."""

import io
import json
from itertools import permutations

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from bridge import diffing, ir
from bridge.cli import main

from .planted import DEVIATION, FORMULAS, HARMLESS, MEAN, PHOTOS, build_skia, pairs, pillow, score

SIZE = (128, 96)
CHINA, FLOWER = PHOTOS
normalized = FORMULAS["imagenet"]


@pytest.fixture(scope="module")
def skia(tmp_path_factory):
    return build_skia(tmp_path_factory.mktemp("skia"))


@pytest.fixture(scope="module")
def rgba(skia):
    """SkiaSharp's pictures, by their framing, and the flower."""
    framings = ["stretch", "center", "letterbox"]
    jobs = [(CHINA, SIZE, "mitchell", framing) for framing in framings] + [
        (FLOWER, SIZE, "linear", "stretch")
    ]
    return dict(zip([*framings, "flower"], skia(jobs), strict=True))


@pytest.fixture(scope="module")
def right():
    return pillow(CHINA, SIZE)


def causes(a, b):
    return diffing.explain(ir.tensor(a), ir.tensor(b))


def slips(a, b):
    found = causes(a, b)
    assert found, "the pictures were not recognized as the same"
    assert not any(cause.exact for cause in found)
    return sorted(cause.kind for cause in found if cause.kind not in HARMLESS)


def chw(x):
    return np.ascontiguousarray(np.moveaxis(x, -1, -3))


@pytest.mark.parametrize("count", [16, pytest.param(400, marks=pytest.mark.slow(suite="picture-diffs"))])
def test_nine_in_ten_planted_mistakes_are_named_and_none_is_invented(skia, tmp_path, count):
    planted, missed, invented = score(pairs(skia, tmp_path, seed=count, count=count))
    print(f"named {planted - len(missed)} of {planted}; invented {len(invented)}")
    assert invented == []
    assert len(missed) <= planted / 10, missed


@pytest.mark.parametrize(
    ("wrong", "kinds"),
    [
        (lambda x: x[..., [3, 0, 1]], ["channels"]),
        (lambda x: x[..., [1, 2, 0]], ["channels"]),
        (lambda x: x.ravel()[: x.size * 3 // 4].reshape(96, 128, 3), ["channels"]),
        (lambda x: np.asarray(Image.fromarray(x).convert("L").convert("RGB")), ["channels"]),
        (lambda x: x[..., :3].transpose(1, 0, 2), ["axes"]),
        (lambda x: x[..., :3].transpose(1, 0, 2).reshape(96, 128, 3), ["layout"]),
        (lambda x: x[..., :3].reshape(128, 96, 3), ["layout"]),
        (lambda x: chw(x[..., :3]).ravel(), ["layout"]),
        (lambda x: x[None, ..., :3], ["shape"]),
        (lambda x: x[::-1, ::-1, :3], ["reversed", "reversed"]),
        (lambda x: 255 - x[..., :3], ["normalization"]),
        (lambda x: (x[..., :3] / 255).astype(ml_dtypes.bfloat16), ["scale"]),
        (lambda x: x[..., 2::-1] - np.float32([104, 117, 123]), ["channels", "normalization"]),
    ],
)
def test_rarer_mistakes_are_named_from_either_side(right, rgba, wrong, kinds):
    b = wrong(rgba["stretch"])
    assert slips(right, b) == slips(b, right) == kinds


def test_a_mistake_before_both_sides_normalize_is_not_blamed_on_the_normalization(right, rgba):
    rgb = rgba["stretch"][..., :3]
    assert slips(normalized(right), normalized(rgb[..., ::-1])) == ["channels"]
    assert slips(normalized(right), normalized(rgb * np.float32(255))) == ["scale"]
    overrun = rgba["stretch"].ravel()[: rgb.size].reshape(rgb.shape)
    assert slips(chw(normalized(right)), chw(normalized(overrun))) == ["channels"]


def test_the_report_has_the_numbers_and_says_that_they_are_not_exact(right, rgba, tmp_path):
    np.save(tmp_path / "a.npy", chw(normalized(right)))
    np.save(tmp_path / "b.npy", chw(rgba["center"][..., 2::-1]))
    with pytest.raises(SystemExit, match="1"):
        main(["diff", str(tmp_path / "a.npy"), str(tmp_path / "b.npy"), "--json", str(tmp_path / "d.json")])
    done = json.loads((tmp_path / "d.json").read_text())
    channels, numbers, crop = done["values"][0]["causes"]
    assert (done["verdict"], channels["kind"], numbers["of"], crop["of"]) == ("differs", "channels", "A", "B")
    assert [cause["exact"] for cause in (channels, numbers, crop)] == [False] * 3
    np.testing.assert_allclose(numbers["mean"], MEAN * 255, rtol=0.02)
    np.testing.assert_allclose(numbers["deviation"], DEVIATION * 255, rtol=0.02)
    margin = (1 - 427 / 640 * 128 / 96) / 2
    np.testing.assert_allclose([crop["rows"], crop["columns"]], [[0, 1], [margin, 1 - margin]], atol=0.011)


def test_what_is_left_is_told_apart(right, rgba):
    stream = io.BytesIO()
    Image.fromarray(right).save(stream, "JPEG", quality=75)
    grain = np.random.default_rng(0).normal(0, 3, right.shape)
    others = [
        rgba["stretch"][..., :3],
        pillow(CHINA, (64, 64)),
        np.asarray(Image.open(stream)),
        right + grain,
    ]
    left = [[cause.kind for cause in causes(right, other)] for other in others]
    assert left == [["resampling"], ["resampling"], ["noise"], ["noise"]]


def test_letterboxes_differ_by_the_color_of_their_bars(rgba):
    gray = np.full((96, 128, 3), 114, np.uint8)
    gray[5:90] = pillow(CHINA, (128, 85))
    assert slips(gray, rgba["letterbox"][..., :3]) == ["padding"]


def test_every_picture_of_a_batch_must_match(right, rgba):
    ours = chw(np.stack([right, pillow(FLOWER, SIZE), 0 * right]))
    theirs = chw(np.stack([rgba["stretch"], rgba["flower"], 0 * rgba["flower"]])[..., 2::-1])
    assert slips(ours, theirs) == ["channels"]
    assert causes(ours, theirs[[0, 0, 2]]) == ()


@pytest.mark.filterwarnings("error")
def test_different_pictures_get_no_cause(right, rgba):
    random = np.random.default_rng(0)
    blobs = Image.fromarray(random.integers(0, 256, (3, 3, 3), np.uint8)).resize(SIZE)
    ramp = np.linspace(0, 255, 128)[:, None] + random.normal(0, 2, right.shape)
    pictures = [right, rgba["flower"][..., :3], np.asarray(blobs), ramp, np.full(right.shape, np.nan)]
    assert [found for a, b in permutations(pictures, 2) if (found := causes(a, b))] == []


@pytest.mark.parametrize(
    ("wrong", "kinds"),
    [
        (lambda x: normalized(x)[::-1, :, ::-1], ["channels", "reversed", "normalization"]),
        (lambda x: x.transpose(0, 2, 1).reshape(x.shape), ["layout"]),
        (lambda x: x.astype(np.float16).view(np.uint16), ["float16-bits"]),
        (lambda x: x.astype(np.int32).astype(np.int8), ["truncated"]),
    ],
)
def test_a_large_picture_still_gets_exact_causes(wrong, kinds):
    large = pillow(FLOWER, (224, 224)).astype(np.float32)
    assert [(cause.kind, cause.exact) for cause in causes(large, wrong(large))] == [(k, True) for k in kinds]


@pytest.mark.parametrize(
    ("wrong", "kinds"),
    [
        (lambda x: x**2.2, ["tones"]),
        (lambda x: np.minimum(x, 0.8), ["tones"]),
        (lambda x: 255 * x[..., ::-1] ** 1.5, ["channels", "scale", "tones"]),
        (lambda x: x[..., [0, 1, 1]], []),
        (lambda x: (x + x.mean(axis=-1, keepdims=True)) / 2, []),
        (lambda x: x * (np.arange(96) < 86)[:, None, None], []),
    ],
)
def test_another_change_of_color_is_not_passed_off_as_a_formula_or_as_noise(right, rgba, wrong, kinds):
    found = [cause.kind for cause in causes(right / 255, wrong(rgba["stretch"][..., :3] / 255))]
    assert [kind.replace("normalization", "scale") for kind in found] == kinds
