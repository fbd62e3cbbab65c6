import sys
from pathlib import Path

import pytest

from bridge.engines.pool import engines_kept

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
import export_table


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of real pipelines, each with its model.zip and data.csv. The engines stay up meanwhile."""
    folder = tmp_path_factory.mktemp("trained")
    export_table.train(folder)
    with pytest.MonkeyPatch.context() as patch, engines_kept():
        for name, value in export_table.NO_LOCALES.items():
            patch.setenv(name, value)
        yield folder
