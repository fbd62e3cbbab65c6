"""Usage: LIST REPORT. Checks each listed folder as the `csharp` engine does, on Linux or Windows."""

import json
import sys
from pathlib import Path

from bridge.dotnet import cases
from bridge.errors import BridgeError


def outcome(folder):
    print(ascii(folder), flush=True)  # The last line names a case that ends the process.
    try:
        difference = cases.verify(folder)
    except BridgeError as error:
        return type(error).__name__, str(error)
    return ("pass", "") if difference is None else ("mismatch", difference)


listed, report = map(Path, sys.argv[1:])
folders = json.loads(listed.read_text("utf-8"))
report.write_text(json.dumps({name: outcome(folder) for name, folder in folders.items()}), "utf-8")
