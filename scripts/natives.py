"""Reads from native libraries which platform they need, and names it as a wheel's tag does."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_ELF_MACHINES = {62: "x86_64", 183: "aarch64"}
_PE_MACHINES = {0x8664: "amd64", 0xAA64: "arm64"}
_MACH_MACHINES = {0x1000007: "x86_64", 0x100000C: "arm64"}
_MACH, _UNIVERSAL = b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
# A manylinux tag also promises a C++ library: glibc's version, and the newest GLIBCXX and CXXABI with it.
_MANYLINUX = [
    ((2, 17), (3, 4, 19), (1, 3, 7)),
    ((2, 28), (3, 4, 24), (1, 3, 11)),
    ((2, 31), (3, 4, 28), (1, 3, 12)),
    ((2, 34), (3, 4, 29), (1, 3, 13)),
    ((2, 35), (3, 4, 30), (1, 3, 13)),
]


@dataclass(frozen=True)
class Need:
    """A system and a machine in a tag's words, and the oldest version of that system that will do."""

    system: str
    machine: str
    version: tuple[int, ...] = ()


def platform_tag(folder: Path) -> str:
    """The tag of the oldest platform that loads every native library in `folder`.

    Raises ValueError if there is no such library, or if they are not all for one platform.
    """
    files = sorted(filter(Path.is_file, folder.iterdir()))
    needs = {path.name: need for path in files if (need := need_of(path))}
    if len({(need.system, need.machine) for need in needs.values()}) != 1:
        found = ", ".join(f"{name} is for {need.system} {need.machine}" for name, need in needs.items())
        raise ValueError(f"expected native libraries for one platform, but {found or 'there are none'}")
    newest = max(needs.values(), key=lambda need: need.version)
    return "_".join([newest.system, *map(str, newest.version), newest.machine])


def need_of(path: Path) -> Need | None:
    """What a native library needs. None for a .NET assembly, and for any other file."""
    data = path.read_bytes()
    if data.startswith(b"\x7fELF"):
        return _elf_need(data, path.name)
    if data.startswith(_MACH):
        return _mach_need(data, path.name)
    if data.startswith(_UNIVERSAL):
        return Need("macosx", "universal")
    return _pe_need(data) if data.startswith(b"MZ") else None


def keep_one_machine(path: Path, machine: str) -> None:
    """Cut a universal macOS library down to the part for `machine`, which carries its own signature."""
    data = path.read_bytes()
    if data.startswith(_UNIVERSAL):
        for index in range(int.from_bytes(data[4:8])):
            kind, _, start, size = struct.unpack_from(">4I", data, 8 + 20 * index)
            if _MACH_MACHINES.get(kind) == machine:
                path.write_bytes(data[start : start + size])


def _elf_need(data: bytes, name: str) -> Need:
    (machine,) = struct.unpack_from("<H", data, 18)
    if machine not in _ELF_MACHINES:
        return Need("manylinux", f"machine{machine}")
    versions = " ".join(_elf_versions(data))

    def newest(library: str) -> tuple[int, ...]:
        found = re.findall(rf"\b{library}_(\d[\d.]*)", versions)
        return max((tuple(map(int, text.split("."))) for text in found), default=())

    for glibc, glibcxx, cxxabi in _MANYLINUX:
        if newest("GLIBCXX") <= glibcxx and newest("CXXABI") <= cxxabi:
            return Need("manylinux", _ELF_MACHINES[machine], max(glibc, newest("GLIBC")[:2]))
    raise ValueError(f"{name} needs a newer C++ library than any known manylinux tag promises: {versions}")


def _elf_versions(data: bytes) -> Iterator[str]:
    """The symbol versions that a 64-bit library asks of other libraries, from .gnu.version_r."""
    table, size, count = struct.unpack_from("<Q10xHH", data, 40)
    sections = [struct.unpack_from("<4xI16xQ8xII", data, table + size * index) for index in range(count)]
    for kind, entry, link, entries in sections:
        for _ in range(entries if kind == 0x6FFFFFFE else 0):
            versions, offset, following = struct.unpack_from("<2xH4xII", data, entry)
            for _ in range(versions):
                name, step = struct.unpack_from("<8xII", data, entry + offset)
                start = sections[link][1] + name
                yield data[start : data.index(0, start)].decode()
                offset += step
            entry += following


def _mach_need(data: bytes, name: str) -> Need:
    machine, commands = struct.unpack_from("<I8xI", data, 4)
    offset = 32
    for _ in range(commands):
        kind, size = struct.unpack_from("<II", data, offset)
        # LC_BUILD_VERSION, and the older LC_VERSION_MIN_MACOSX.
        if field := {0x32: 12, 0x24: 8}.get(kind):
            minor, major = struct.unpack_from("<xBH", data, offset + field)
            # From macOS 11, pip knows only tags that end in 0, so a library for 13.4 needs the tag of 14.
            version = (major, minor) if major < 11 else (major + bool(minor), 0)
            return Need("macosx", _MACH_MACHINES[machine], version)
        offset += size
    raise ValueError(f"{name} does not say which macOS it needs")


def _pe_need(data: bytes) -> Need | None:
    (header,) = struct.unpack_from("<I", data, 60)
    machine, magic = struct.unpack_from("<H18xH", data, header + 4)
    directories = header + 24 + (112 if magic == 0x20B else 96)
    (clr_header,) = struct.unpack_from("<I", data, directories + 14 * 8)
    return None if clr_header else Need("win", _PE_MACHINES.get(machine, f"machine{machine}"))
