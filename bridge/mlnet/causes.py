"""Known faults of ML.NET's exporter, each in a sentence with its way round."""

import re

from bridge.mlnet.blame import Blame

# A stage's name, the verdict on its prefix followed by the error if any, and the cause.
_CAUSES: tuple[tuple[str, str, str], ...] = ()


def cause_of(blame: Blame) -> str:
    facts = f"{'dropped ' if blame.dropped else ''}{blame.verdict} {blame.detail}"
    return next(
        (
            cause
            for stage, sign, cause in _CAUSES
            if re.search(stage, blame.stage.name) and re.search(sign, facts)
        ),
        "",
    )
