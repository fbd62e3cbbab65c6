"""What a wheel is made from: its tag, its licences, its README and its version."""

import json
import re
import struct
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import natives
import notices
import pytest
from hatch_build import without_relative_links

import bridge
from bridge.codegen import packages
from bridge.dotnet import locate

ROOT = Path(__file__).parents[1]
ARM64, X64 = 0x100000C, 0x1000007


def mach_library(machine, major, minor):
    """A header and an LC_BUILD_VERSION, as in Apple's mach-o/loader.h."""
    return struct.pack(
        "<8I6I", 0xFEEDFACF, machine, 0, 6, 1, 24, 0, 0, 0x32, 24, 1, major << 16 | minor << 8, 0, 0
    )


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize(
    ("versions", "tag"), [([(11, 0), (14, 0)], "14_0"), ([(13, 4), (11, 0)], "14_0"), ([(10, 15)], "10_15")]
)
def test_the_tag_is_one_that_pip_knows_and_suits_the_most_demanding_library(tmp_path, versions, tag):
    write(tmp_path, {f"{version}.dylib": mach_library(ARM64, *version) for version in versions})
    assert natives.platform_tag(tmp_path) == f"macosx_{tag}_arm64"


def test_libraries_for_two_machines_or_for_none_get_no_tag(tmp_path):
    write(tmp_path, {"Managed.dll": (locate.LIBRARY / locate.MANAGED_ORT).read_bytes()})
    with pytest.raises(ValueError, match="there are none"):
        natives.platform_tag(tmp_path)
    write(tmp_path, {"a.dylib": mach_library(ARM64, 14, 0), "b.dylib": mach_library(X64, 14, 0)})
    with pytest.raises(ValueError, match=r"a\.dylib is for macosx arm64, b\.dylib is for macosx x86_64"):
        natives.platform_tag(tmp_path)


def test_a_universal_library_is_cut_down_to_one_machine(tmp_path):
    intel, arm = mach_library(X64, 10, 15), mach_library(ARM64, 11, 0)
    header = struct.pack(">12I", 0xCAFEBABE, 2, X64, 0, 48, 56, 0, ARM64, 0, 104, 56, 0)
    write(tmp_path, {"a.dylib": header + intel + arm})
    natives.keep_one_machine(tmp_path / "a.dylib", "arm64")
    assert (tmp_path / "a.dylib").read_bytes() == arm


@pytest.fixture
def notices_of(tmp_path):
    """Gives the licence folder of a bundle that holds the one library of a package."""

    def run(metadata, files, bundled=("A.dll",)):
        nuspec = f'<package xmlns="urn:nuspec"><metadata>{metadata}</metadata></package>'
        write(tmp_path / "cache" / "a" / "1.0", {"a.nuspec": nuspec.encode(), **files})
        target = {"A/1.0": {"runtime": {"lib/net8.0/A.dll": {}}}, "Empty/1.0": {"runtime": {"lib/_._": {}}}}
        assets = {
            "targets": {"net8.0": {}, "net8.0/linux-x64": target},
            "libraries": {"A/1.0": {"path": "a/1.0"}},
            "packageFolders": {str(tmp_path / "absent"): {}, str(tmp_path / "cache"): {}},
        }
        (tmp_path / "assets.json").write_text(json.dumps(assets))
        bundle = write(tmp_path / "bundle", dict.fromkeys(bundled, b""))
        notices.write_notices(bundle, tmp_path / "assets.json")
        return {path.name: path.read_text("utf-8") for path in (bundle / "licenses" / "A-1.0").iterdir()}

    return run


def test_a_package_s_licence_and_notices_are_copied(notices_of):
    files = {"terms/EULA.md": b"terms", "THIRD-PARTY-NOTICES.TXT": b"others", "README.md": b"hello"}
    found = notices_of('<license type="file">terms\\EULA.md</license>', files)
    assert found == {"EULA.md": "terms", "THIRD-PARTY-NOTICES.TXT": "others"}


def test_a_package_that_only_names_its_licence_gets_the_text_under_its_own_copyright(notices_of):
    text = notices_of('<license type="expression">MIT</license><copyright>© Åse</copyright>', {})["LICENSE"]
    assert text.startswith("© Åse\n")
    assert "Permission is hereby granted" in text


@pytest.mark.parametrize(
    ("metadata", "files", "message"),
    [
        ("", {"ThirdPartyNotices.txt": b"others"}, "A/1.0 has no licence file"),
        ("", {"LICENSE": b""}, "A/1.0 has no licence file"),
        ('<license type="expression">MIT</license>', {}, "A/1.0 has no licence file"),
        ('<license type="file">LICENSE</license>', {}, "A/1.0 declares the licence file LICENSE"),
        ('<license type="expression">Zlib</license><copyright>B</copyright>', {}, "Zlib without its text"),
    ],
)
def test_a_missing_licence_fails_the_build(notices_of, metadata, files, message):
    with pytest.raises(ValueError, match=message):
        notices_of(metadata, files)


def test_a_file_from_no_known_package_fails_the_build(notices_of):
    with pytest.raises(ValueError, match=r"no licence, is known for Stray\.dll$"):
        notices_of("", {"LICENSE": b"terms"}, bundled=("A.dll", "Stray.dll", "OnnxBridge.Interop.dll"))


def test_pypi_s_readme_has_no_relative_links():
    kept = " [web](https://example.org), [top](#top), `f[0](x)`\n```\ng[1](y)\n```"
    text = "[`diff`](docs/diff.md#causes)" + kept
    assert without_relative_links(text, None) == "`diff` (`docs/diff.md`)" + kept
    assert without_relative_links("![A report](docs/report.png)", None) == "A report (`docs/report.png`)"
    hosted = without_relative_links(text, "https://example.org/a/b/")
    assert hosted == "[`diff`](https://example.org/a/b/blob/HEAD/docs/diff.md#causes)" + kept
    assert not re.search(
        r"\]\((?!https:|#)", without_relative_links((ROOT / "README.md").read_text("utf-8"), None)
    )


def test_the_nuget_packages_and_their_example_have_the_python_package_s_version():
    with zipfile.ZipFile(packages.files()[0]) as package:
        nuspec = ElementTree.fromstring(package.read("OnnxBridge.TestData.nuspec"))
    assert nuspec.findtext(".//{*}version").startswith(f"{bridge.__version__}-h")
    example = ElementTree.parse(ROOT / "examples" / "xunit" / "ModelTests.csproj")
    assert example.find(".//*[@Include='OnnxBridge.TestData']").get("Version") == bridge.__version__
