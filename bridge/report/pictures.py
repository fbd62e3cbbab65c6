"""Image-shaped tensors as pictures, for a page of `page.py`."""

import base64
import struct
import zlib
from dataclasses import dataclass

import numpy as np

from bridge import ir
from bridge.diffing.statistics import real_numbers
from bridge.ir.tensors import Array

_MAX_SIDE = 320
_LEAST_GREY_SIDE = 8


@dataclass(frozen=True)
class Picture:
    caption: str
    address: str


def pictures(labels: tuple[str, str], a: ir.Data | None, b: ir.Data | None) -> list[Picture]:
    """Draw each side, scaled to its own range, and their difference. Of a batch, draw the worst image."""
    batches = [_images(real_numbers(data)) for data in (a, b)]
    shown = {label: batch for label, batch in zip(labels, batches, strict=True) if batch is not None}
    chosen = 0
    if len(shown) == 2 and len({batch.shape for batch in shown.values()}) == 1:
        x, y = shown.values()
        with np.errstate(all="ignore"):
            errors = np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.abs(x - y))
            shown["difference"] = errors.max(axis=-1, keepdims=True)
            chosen = int(errors.reshape(len(errors), -1).sum(axis=1).argmax())
    return [
        _picture(
            label + (f", image {chosen}" if len(batch) > 1 else ""), batch[chosen], label == "difference"
        )
        for label, batch in shown.items()
    ]


def _images(array: Array | None) -> Array | None:
    """Return the array as [N, H, W, C], or None if it is not shaped like images."""
    if array is None or not 2 <= array.ndim <= 4:
        return None
    for axis in (-3, -1) if array.ndim > 2 else ():
        if array.shape[axis] in (1, 3, 4) and min((last := np.moveaxis(array, axis, -1)).shape[-3:-1]) > 1:
            return last.reshape(-1, *last.shape[-3:])[..., :3]
    grey = array.ndim < 4 and min(array.shape[-2:]) >= _LEAST_GREY_SIDE
    return array.reshape(-1, *array.shape[-2:], 1) if grey else None


def _picture(label: str, image: Array, is_error: bool) -> Picture:
    finite = image[np.isfinite(image)]
    low, high = (0.0 if is_error else finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    starts = [np.arange(0, size, -(-max(image.shape[:2]) // _MAX_SIDE)) for size in image.shape[:2]]
    # One wrong pixel must still show when the picture is made smaller.
    reduced = np.maximum.reduceat(np.maximum.reduceat(image, starts[0], 0), starts[1], 1)
    image = reduced if is_error else image[np.ix_(*starts)]
    with np.errstate(all="ignore"):
        shades = np.nan_to_num((image / 2 - low / 2) / (high / 2 - low / 2 or 1), nan=1).clip(0, 1) * 255
    png = _png(np.broadcast_to(shades.round().astype(np.uint8), (*image.shape[:2], 3)))
    return Picture(
        f"{label}: {low:.4g} to {high:.4g}", f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )


def _png(pixels: Array) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (b"IHDR" + header, b"IDAT" + rows, b"IEND")))
