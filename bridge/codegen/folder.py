"""Replaces generated files, all or none, and tells them from the user's own by a list of their hashes."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from bridge.errors import FileAccessError
from bridge.files import accessing, check_writable, spare_name, tidy_on_sigterm
from bridge.folders import discard_folder, move_all

MANIFEST = ".onnx-bridge.json"
_TEXT = (".cs", ".csproj", ".json", ".config", ".props", ".md")
_MAX_LISTED = 8


@dataclass(frozen=True)
class GeneratedFolder:
    """Only the subfolders `projects` of `root` are touched. The first of them holds the manifest."""

    root: Path
    projects: tuple[str, ...]
    force: bool

    def check(self) -> None:
        """Raise before the work what `install` would raise after it, as far as that can be known."""
        with accessing(self.root):
            for project in self.projects:
                self._check_place(f"{project}/{MANIFEST}")
                check_writable(self.root / project / MANIFEST)
            earlier = self._earlier()
            self._refuse(
                self._users({*earlier, *(f"{name}/{name}.csproj" for name in self.projects)}, earlier)
            )

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A scratch folder on the same disk, in which to write the new files."""
        absent = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
        scratch = spare_name(self.root)
        with accessing(self.root), tidy_on_sigterm():
            try:
                (scratch / "new").mkdir(parents=True)
                yield scratch / "new"
            finally:
                discard_folder(scratch)
                _remove_if_empty(absent)

    def install(self, draft: Path) -> list[str]:
        """Move in the files that differ and remove stale ones. Return a note for each of the user's."""
        files = (path for path in draft.rglob("*") if path.is_file())
        new = dict(sorted((path.relative_to(draft).as_posix(), _hash(path)) for path in files))
        earlier, manifest = self._earlier(), f"{self.projects[0]}/{MANIFEST}"
        (draft / manifest).write_bytes(f"{json.dumps({'sha256': new}, indent=2)}\n".encode())
        for name in new:
            self._check_place(name)
        arriving = [name for name in (*new, manifest) if not self._holds(name, _hash(draft / name))]
        leaving = [
            name for name in (*arriving, *sorted(earlier.keys() - new)) if (self.root / name).is_file()
        ]
        self._refuse(lost := self._users(set(leaving) - {manifest}, earlier))
        moves = [(self.root / name, draft.with_name(f"old{index}")) for index, name in enumerate(leaving)]
        try:
            for name in arriving:
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            move_all(moves + [(draft / name, self.root / name) for name in arriving])
        finally:
            folders = {folder for name in (*arriving, *leaving) for folder in Path(name).parents[:-1]}
            _remove_if_empty(self.root / folder for folder in sorted(folders, reverse=True))
        verbs = {True: "overwrote", False: "deleted"}
        return [f"{verbs[name in new]} {self.root / name}, which you had changed or added" for name in lost]

    def _earlier(self) -> dict[str, str]:
        """The hashes of the files last generated. Without a readable manifest, every file is the user's."""
        try:
            hashes = json.loads((self.root / self.projects[0] / MANIFEST).read_bytes())["sha256"].items()
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return {}
        inside = tuple(f"{project}/" for project in self.projects)
        return {n: h for n, h in hashes if n.startswith(inside) and ".." not in PureWindowsPath(n).parts}

    def _holds(self, name: str, digest: str | None) -> bool:
        return (self.root / name).is_file() and _hash(self.root / name) == digest

    def _users(self, names: Iterable[str], earlier: Mapping[str, str]) -> list[str]:
        """Those of the files that exist, and are not as they were generated."""
        return sorted(n for n in names if (self.root / n).is_file() and not self._holds(n, earlier.get(n)))

    def _refuse(self, names: list[str]) -> None:
        if names and not self.force:
            more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
            raise FileAccessError(
                f"{self.root}: nothing was written, since you have changed or added "
                f"{', '.join(names[:_MAX_LISTED])}{more}. Choose another folder, or overwrite with --force"
            )

    def _check_place(self, name: str) -> None:
        path = self.root / name
        if path.is_dir():
            raise FileAccessError(f"{path}: is a folder, where a file must be written: move it")
        if file := next((parent for parent in path.parents if parent.is_file()), None):
            raise FileAccessError(f"{file}: is a file, where a folder is needed: move it, or choose another")


def _hash(path: Path) -> str:
    """Git may check text out with Windows' line ends, which is no change of the user's."""
    if path.suffix in _TEXT or path.name.startswith(".git"):
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
