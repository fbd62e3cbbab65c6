"""ExtractPixels, and the decoded pictures that an export takes in place of their paths."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bridge import ir
from bridge.building.values import FLOAT
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence, Step, Transformer
from bridge.mlnet.runtime import Chain
from bridge.tables.columns import Column

_CHANNELS = {"R": "Red", "G": "Green", "B": "Blue", "A": "Alpha"}
_RESIZING = {
    "Fill": "stretch it to {size} (Fill: nearest neighbour)",
    "IsoPad": "scale it to fit in {size}, centre it and pad it with zeros (IsoPad: Mitchell cubic filter)",
    "IsoCrop": "scale it to cover {size} and crop it (IsoCrop, anchor {anchor}: Mitchell cubic filter)",
}


@dataclass(frozen=True)
class Picture:
    """The pictures that one ExtractPixels stage reads from one column.

    Attributes:
        before: The stages before that one. Their output has the pictures in the column `source`.
        fed: The input of the export, uint8[height, width, channels].
    """

    before: Chain
    source: str
    fed: Column

    @property
    def recipe(self) -> str:
        """What the caller of the export does to make the input."""
        height, width, channels = self.fed.shape
        order = "RGB" if channels == 3 else "RGBA"
        return (
            f"{'; '.join(_preparation(self.before, self.source))}; and feed it to {self.fed.name!r} as "
            f"uint8[N,{height},{width},{channels}] (NHWC, {order}, 0 to 255, not scaled)"
        )


def pictures_of(chain: Chain) -> list[Picture]:
    """A picture's name depends only on the stages up to its own, so that every prefix agrees on it."""
    found, taken = [], {column.name for column in chain.inputs if column.dtype}
    for count, made in enumerate(chain.layout.made, 1):
        if chain.model.stages[count - 1].name.startswith("ImagePixelExtracting"):
            stage = Transformer(replace(chain, count=count))
            for source in dict.fromkeys(source for _, source in stage.pairs):
                name = source
                while name in taken:
                    name += ".pixels"
                taken.add(name)
                found.append(
                    Picture(stage.before, source, Column(name, ir.DataType.UINT8, _shape(stage, source)))
                )
        taken |= {column.name for column in made if column.dtype}
    return found


def _shape(stage: Transformer, source: str) -> tuple[int, int, int]:
    places = [place for place, pair in enumerate(stage.pairs) if pair[1] == source]
    dims = stage.made[stage.pairs[places[0]][0]].shape
    height, width = dims[:2] if stage.get(f"_columns.{places[0]}.InterleavePixelColors") else dims[1:]
    return height, width, 4 if any("A" in _channels(stage, place) for place in places) else 3


def _channels(stage: Transformer, place: int) -> list[str]:
    """The letters of the channels that are extracted, in their order."""
    colours = stage.get(f"_columns.{place}.ColorsToExtract")
    colours = colours.replace("All", "Alpha, Rgb").replace("Rgb", "Red, Green, Blue")
    return [
        letter for letter in stage.get(f"_columns.{place}.OrderOfExtraction") if _CHANNELS[letter] in colours
    ]


def _preparation(chain: Chain, column: str) -> Iterator[str]:
    """Describe the stages that make a column of pictures, from the first to the last."""
    makers = [count for count, made in enumerate(chain.layout.made, 1) if any(c.name == column for c in made)]
    if not makers:
        yield f"take the picture in {column!r}"
        return
    stage = Transformer(replace(chain, count=makers[-1]))
    if not stage.name.startswith(("ImageLoading", "ImageResizing", "ImageGrayscaling", "ColumnCopying")):
        yield f"make the picture {column!r} as {stage.name} does"
        return
    place = [output for output, _ in stage.pairs].index(column)
    source = stage.pairs[place][1]
    if stage.name.startswith("ImageLoading"):
        yield f"decode the file that {source!r} names, with alpha premultiplied and no EXIF rotation"
        return
    yield from _preparation(stage.before, source)
    if stage.name.startswith("ImageGrayscaling"):
        yield "set R, G and B to 0.3 R + 0.59 G + 0.11 B"
    elif stage.name.startswith("ImageResizing"):
        members = ("ImageWidth", "ImageHeight", "Resizing", "Anchor")
        width, height, kind, anchor = (stage.get(f"_columns.{place}.{member}") for member in members)
        yield _RESIZING[kind].format(size=f"{width} wide by {height} high", anchor=anchor)


class ImageStage(Converter):
    pattern = "^Image"

    def omitted(self, step: Evidence) -> Iterator[str]:
        yield "ML.NET exports no stage that works on pictures or applies an ONNX model."


class ImageLoading(ImageStage):
    pattern = "^ImageLoading"
    workaround = "ONNX cannot read files: read their bytes first, and export the rest with --from."


class ImagePixelExtracting(ImageStage):
    pattern = "^ImagePixelExtracting"

    def convert(self, step: Step) -> None:
        step.repaired(
            "extracted pixels",
            "extracts the channels of decoded pictures, with ML.NET's order, layout, offset and scale",
        )
        b, inputs = step.b, {value.name: value for value in step.b.graph.inputs}
        fed = {p.source: inputs[p.fed.name] for p in pictures_of(step.chain) if p.before == step.before}
        for place, (output, source) in enumerate(step.pairs):
            members = ("InterleavePixelColors", "OffsetImage", "ScaleImage")
            interleaved, offset, scale = (step.get(f"_columns.{place}.{member}") for member in members)
            items = fed[source] if interleaved else b("Transpose", fed[source], perm=[0, 3, 1, 2])
            order = [[*_CHANNELS].index(letter) for letter in _channels(step, place)]
            pixels = b("Flatten", b("Gather", items, order, axis=3 if interleaved else 1), axis=1)
            if step.made[output].dtype is FLOAT:
                pixels = b.cast(pixels, FLOAT)
                pixels = b("Sub", pixels, offset) if offset else pixels
                pixels = b("Mul", pixels, scale) if scale != 1 else pixels
            step.give(output, pixels)
