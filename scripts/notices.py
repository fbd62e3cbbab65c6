"""Gathers the licences and notices of the NuGet packages whose files a bundle holds."""

import json
import re
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

FOLDER = "licenses"
# For a package that names its licence and does not include the text. They are not this project's licence.
_STANDARD_TEXTS = Path(__file__).parent / "licence_texts"
_LICENCE = re.compile(r"licen[cs]e|copying", re.IGNORECASE)
_NOTICES = re.compile(r"(third.?party.?)?notice", re.IGNORECASE)


def write_notices(bundle: Path, assets_file: Path) -> None:
    """Give each package that has a file in `bundle` a folder under licenses/ there.

    `assets_file` is the project.assets.json of the bundle's restore. Raises ValueError for a package with no
    licence, and for a file that is neither ours nor any package's.
    """
    assets = json.loads(assets_file.read_bytes())
    names = {path.name for path in bundle.iterdir() if not path.name.startswith("OnnxBridge.")}
    unclaimed = set(names)
    (target,) = (libraries for key, libraries in assets["targets"].items() if "/" in key)
    for package, parts in target.items():
        files = {PurePosixPath(file).name for kind in ("runtime", "native") for file in parts.get(kind, ())}
        if files & names:
            unclaimed -= files
            places = (Path(root, assets["libraries"][package]["path"]) for root in assets["packageFolders"])
            folder = bundle / FOLDER / package.replace("/", "-")
            folder.mkdir(parents=True)
            for name, text in _texts(package, next(filter(Path.is_dir, places))).items():
                (folder / name).write_bytes(text)
    if unclaimed:
        raise ValueError(f"no package, and so no licence, is known for {', '.join(sorted(unclaimed))}")


def _texts(package: str, folder: Path) -> dict[str, bytes]:
    (nuspec,) = folder.glob("*.nuspec")
    metadata = ElementTree.parse(nuspec)
    declared = metadata.findtext(".//{*}license", "").strip()
    files = [path for path in folder.iterdir() if path.is_file() and path.stat().st_size]
    licences = [path for path in files if _LICENCE.match(path.name)]
    if metadata.find(".//{*}license[@type='file']") is not None:
        licences.append(folder / declared.replace("\\", "/"))
        if not licences[-1].is_file():
            raise ValueError(f"{package} declares the licence file {declared}, which is not in {folder}")
    notices = [path for path in files if _NOTICES.match(path.name)]
    texts = {path.name: path.read_bytes() for path in (*licences, *notices)}
    if not licences:
        standard, holder = _STANDARD_TEXTS / f"{declared}.txt", metadata.findtext(".//{*}copyright")
        if not (declared and holder):
            raise ValueError(f"{package} has no licence file, and does not name a licence and its holder")
        if not standard.is_file():
            raise ValueError(f"{package} names the licence {declared} without its text: add {standard}")
        texts["LICENSE"] = f"{holder}\n\nSPDX-License-Identifier: {declared}\n\n".encode()
        texts["LICENSE"] += standard.read_bytes()
    return texts
