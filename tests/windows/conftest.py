"""Each fixture is a real Windows build. CONTRIBUTING.md says what these tests show, and what they cannot."""

import shutil
import subprocess
from functools import partial
from xml.etree import ElementTree

import pytest
import wine as wine_module
from publish import ROOT, build_lock, publish_bundle, run_sdk
from wine import windows_path

RUNNER = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net8.0</TargetFramework>
</PropertyGroup><ItemGroup><PackageDownload Include="xunit.runner.console" Version="[2.9.3]" /></ItemGroup>
</Project>"""


@pytest.fixture(scope="session")
def wine():
    with wine_module.started() as running:
        yield running


@pytest.fixture(scope="session")
def python(wine, tmp_path_factory):
    """Runs Windows' Python. The package and its win-x64 libraries are in a folder with a non-ASCII name."""
    site = tmp_path_factory.mktemp("site") / "größe 年齢"
    shutil.copytree(ROOT / "bridge", site / "bridge", ignore=shutil.ignore_patterns("lib", "__pycache__"))
    publish_bundle("win-x64", site / "bridge" / "dotnet" / "lib")
    path = ";".join(map(windows_path, (site, wine.site_packages)))
    return partial(wine.run, wine.python, cwd=site, PYTHONPATH=path)


@pytest.fixture(scope="session")
def build():
    """Builds a project with this system's SDK, and puts it with its Windows libraries into a folder."""

    def run(project, folder):
        with build_lock():
            options = ["--runtime", "win-x64", "--no-self-contained", "--configuration", "Release"]
            run_sdk("publish", str(project), *options, "--output", str(folder))
        return folder

    return run


@pytest.fixture(scope="session")
def xunit(wine, tmp_path_factory):
    """Runs a test assembly on Windows' .NET, and gives each test's failure or None.

    `dotnet test` hangs under Wine, so this uses xunit's own console runner.
    """
    folder = tmp_path_factory.mktemp("runner")
    (folder / "Runner.csproj").write_text(RUNNER)
    subprocess.run(["dotnet", "restore", "--packages", "packages"], cwd=folder, check=True)
    (runner,) = folder.glob("packages/xunit.runner.console/*/tools/net6.0")

    def run(assembly, *options):
        for library in runner.glob("*.dll"):
            shutil.copy(library, assembly.parent)
        report = assembly.with_suffix(".results.xml")
        host = [wine.dotnet, "exec", "--runtimeconfig", assembly.with_suffix(".runtimeconfig.json")]
        output = wine.run(
            *host, "xunit.console.dll", assembly, "-xml", report, *options, cwd=assembly.parent, check=False
        )
        assert report.is_file(), output
        results = ElementTree.parse(report)
        assert not results.findall(".//error"), output
        return [
            (
                test.get("method"),
                None if test.get("result") == "Pass" else "".join(test.itertext()) or "no pass",
            )
            for test in results.iter("test")
        ]

    return run
