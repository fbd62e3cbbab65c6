import random
import shutil
from pathlib import Path

import pytest

import bridge
from bridge import testdata

CASES = Path(__file__).parents[2] / "testdata" / "cases"


def mutated(content, chance):
    at = chance.randrange(len(content) + 1)
    return chance.choice(
        [
            content[:at],
            content[:at] + chance.randbytes(1) + content[at + 1 :],
            content[:at] + chance.randbytes(chance.randint(1, 8)) + content[at:],
            content[:at] + b"\xff" * 9 + content[at + 1 :],
            content[:at] + content[at + 1 :],
        ]
    )


@pytest.mark.parametrize("source", testdata.find_cases(CASES), ids=lambda path: path.name)
def test_a_damaged_case_loads_or_raises_our_own_error(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "case")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    chance, refused = random.Random(source.name), 0
    for _ in range(60):
        file = chance.choice(files)
        content = file.read_bytes()
        file.write_bytes(mutated(content, chance))
        try:
            testdata.load_case(folder)
        except bridge.BridgeError as error:
            assert str(folder) in str(error)
            refused += 1
        file.write_bytes(content)
    assert refused > 20
