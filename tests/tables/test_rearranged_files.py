"""A file whose fields were moved, dropped or added to is read rightly or refused, and never misread."""

import random
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest

import bridge
from bridge.tables.columns import Known, Schema, parse_column
from bridge.tables.reading import open_table

ROWS = 24
TOWNS, SIZES, ANSWERS = ("Oslo", "Lima", "Pune"), ("S", "M", "L"), ("yes", "no")
WORDS = ("the", "film", "was", "good", "bad", "very", "long")
# A column, its name in a file, its type, what the model knows of it, and how a value is drawn.
FEATURES = [
    ("Origin", "origin_town", "text", Known(values=TOWNS), lambda rng: rng.choice(TOWNS)),
    ("Destination", "dest", "text", Known(values=TOWNS), lambda rng: rng.choice(TOWNS)),
    ("Size", "sz", "text", Known(values=SIZES), lambda rng: rng.choice(SIZES)),
    ("Member", "is_member", "text", Known(values=ANSWERS), lambda rng: rng.choice(ANSWERS)),
    ("Hashed", "hashed_code", "text", Known(), lambda rng: rng.choice(["ab", "cd", "ef"])),
    ("Text", "ReviewText", "text", Known(words=WORDS), lambda rng: " ".join(rng.sample(WORDS, 4))),
    ("Month", "mnth", "float32", Known(ranges=((1, 12),)), lambda rng: rng.randint(1, 12)),
    ("Hour", "hr", "float32", Known(ranges=((0, 23),)), lambda rng: rng.randint(0, 23)),
    ("Year", "yr", "float32", Known(ranges=((1990, 2020),)), lambda rng: rng.randint(1990, 2020)),
    ("Width", "width_cm", "float32", Known(), lambda rng: rng.randint(1, 40) / 4),
    ("Height", "height_cm", "float32", Known(), lambda rng: rng.randint(1, 40) / 4),
]
LABELS = [
    ("Label", "target", "float32", Known(), lambda rng: rng.randint(1, 40) / 4),
    ("Label", "target", "float32", Known(values=(0, 1, 2)), lambda rng: rng.randint(0, 2)),
    ("Label", "target", "text", Known(values=ANSWERS), lambda rng: rng.choice(ANSWERS)),
]


def draw_model(rng, loader):
    """A schema, and for each column its name in a file and its values. A Python model has no label."""
    kinds = rng.sample(FEATURES, rng.randint(2, 5))
    required = frozenset(kind[0] for kind in kinds)
    kinds.insert(rng.choice([0, len(kinds)]), rng.choice(LABELS))
    columns = tuple(parse_column(kind[0], kind[2]) for kind in kinds)
    schema = Schema(columns, required, known={kind[0]: kind[3] for kind in kinds}, loader=loader)
    if loader == "pandas":
        schema = replace(schema, columns=tuple(c for c in columns if c.name in required), by_name_only=True)
    return schema, {name: (field, [draw(rng) for _ in range(ROWS)]) for name, field, _, _, draw in kinds}


def rearranged(rng, columns):
    lacking = {"Label"} if rng.random() < 0.4 else set()
    lacking |= {rng.choice(list(columns))} if rng.random() < 0.3 else set()
    fields = [field for name, field in columns.items() if name not in lacking]
    if rng.random() < 0.2:
        fields.append(("day", [f"2024-01-{day + 1:02}" for day in range(ROWS)]))
    if rng.random() < 0.5:
        rng.shuffle(fields)
    if rng.random() < 0.3:
        fields.insert(0, ("id", rng.choice([range(ROWS), rng.sample(range(99), ROWS)])))
    return fields


def outcomes(path, loader, has_header, count):
    found = Counter()
    for seed in range(count):
        schema, columns = draw_model(rng := random.Random(seed), loader)
        fields = rearranged(rng, columns)
        rows = zip(*([name] * has_header + list(values) for name, values in fields), strict=True)
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        try:
            table = pa.Table.from_batches(open_table(path, schema, {}).batches(schema.columns))
        except bridge.BridgeError:
            found["refused"] += 1
        else:
            is_right = all(table[name].to_pylist() == columns[name][1] for name in schema.required)
            found["right" if is_right else f"wrong with seed {seed}"] += 1
    return found


@pytest.mark.parametrize(
    ("loader", "has_header", "least_right"),
    [("TextLoader", False, 10), ("TextLoader", True, 150), ("pandas", False, 3)],
)
def test_no_rearranged_file_is_misread(tmp_path, loader, has_header, least_right):
    found = outcomes(tmp_path / "rows.csv", loader, has_header, 270)
    assert set(found) == {"right", "refused"} and found["right"] >= least_right
