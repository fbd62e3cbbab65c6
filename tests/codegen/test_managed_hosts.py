"""A library for the managed runtime in a trimmed application, in a native one, and in a browser."""

import json
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.support.wait import WebDriverWait
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bridge
from bridge.engines.pool import engines_kept

pytestmark = pytest.mark.slow(suite="managed")

PROJECT = """<Project Sdk="{sdk}">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
    <InvariantGlobalization>true</InvariantGlobalization>
    <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
    <TrimmerSingleWarn>false</TrimmerSingleWarn>
    <NoWarn>NU1900</NoWarn>
    {properties}
  </PropertyGroup>
  <ItemGroup><ProjectReference Include="{src}/Trees/Trees.csproj;{src}/Words/Words.csproj" /></ItemGroup>
</Project>"""
PAGE = """<!doctype html><script type="module">
    import { dotnet } from "./_framework/dotnet.js";
    const print = line => { window.answer = line; };
    await dotnet.withModuleConfig({ out: print, print }).run();
</script>"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """The libraries' folder, a program that prints their scores for unseen rows, and the models' own."""
    src, random = tmp_path_factory.mktemp("src"), np.random.default_rng(0)
    texts = [" ".join(random.choice(["Good", "bad", "très", "ÉTÉ", "fine!"], 4)) for _ in range(400)]
    rows = pd.DataFrame({"x": random.normal(size=400), "y": random.normal(size=400), "text": texts})
    target, seen, unseen = (rows.x + rows.y > rows.text.str.count("bad"))[:200], rows[:200], rows[200:]
    trees = RandomForestClassifier(20, random_state=0).fit(seen[["x", "y"]], target)
    encoder = make_column_transformer((TfidfVectorizer(), "text"))
    words = make_pipeline(encoder, LogisticRegression())
    words.fit(seen[["text"]], target)
    expected, program = [], "var scores = new List<double>();\n"
    with engines_kept():
        for name, model, columns in (("Trees", trees, ["x", "y"]), ("Words", words, ["text"])):
            options = {"csharp": src, "name": f"Shop.{name}", "runtime": "managed"}
            assert not bridge.export(model, seen[columns], src / f"{name}.onnx", **options).exit_code
            expected += [*model.predict_proba(unseen[columns])[:, 1]]
            made = (
                ", ".join(f"{key.title()} = {json.dumps(value)}" for key, value in row.items())
                for row in unseen[columns].to_dict("records")
            )
            inputs = ", ".join(f"new() {{ {each} }}" for each in made)
            program += f"foreach (var output in new Shop.{name}().Predict([{inputs}]))\n"
            program += "    scores.Add(output.Probabilities[1]);\n"
    return src, program + 'Console.WriteLine(string.Join(" ", scores));', expected


def published(libraries, sdk, folder, properties, project_sdk="Microsoft.NET.Sdk"):
    src, program, _ = libraries
    (folder / "App.csproj").write_text(PROJECT.format(sdk=project_sdk, properties=properties, src=src))
    (folder / "Program.cs").write_text(program)
    sdk("publish", "-o", "out", cwd=folder)
    return folder / "out"


def assert_scores(printed, libraries):
    np.testing.assert_allclose(np.array(printed.split(), float), libraries[2], atol=1e-6)


@pytest.mark.parametrize("way", ["PublishTrimmed", "PublishAot"])
def test_a_trimmed_or_native_application_gives_the_models_answers(way, libraries, sdk, tmp_path):
    properties = f"<{way}>true</{way}><UseCurrentRuntimeIdentifier>true</UseCurrentRuntimeIdentifier>"
    out = published(libraries, sdk, tmp_path, properties)
    assert not [*out.rglob("*onnxruntime*")]
    assert (out / "Shop.Trees.dll").exists() == (way == "PublishTrimmed")
    assert_scores(subprocess.run([out / "App"], capture_output=True, text=True, check=True).stdout, libraries)


def test_a_browser_gives_the_models_answers(libraries, sdk, browser, tmp_path):
    properties = (
        "<WasmFingerprintAssets>false</WasmFingerprintAssets><CompressionEnabled>false</CompressionEnabled>"
    )
    (tmp_path / "wwwroot").mkdir()
    (tmp_path / "wwwroot" / "index.html").write_text(PAGE)
    out = published(libraries, sdk, tmp_path, properties, "Microsoft.NET.Sdk.WebAssembly")
    handler = partial(SimpleHTTPRequestHandler, directory=out / "wwwroot")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            browser.get(f"http://127.0.0.1:{server.server_port}/")
            printed = WebDriverWait(browser, 120).until(
                lambda _: browser.execute_script("return window.answer ?? window.pageErrors.join()")
            )
        finally:
            server.shutdown()
    assert_scores(printed, libraries)
