"""The manual stays true: its Python runs, its commands parse or run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer.main

from bridge.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
PYTHON_BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
SHELL_BLOCK = re.compile(r"^ *```(sh|console)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
MODULES = {"onnx-bridge": "bridge", "pytest": "pytest"}


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


def script_of(page):
    """The page's Python blocks, each on its own lines, so that a traceback's numbers are the page's."""
    text, script = text_of(page), ""
    for block in PYTHON_BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n"))
        script += textwrap.dedent(block[1])
    return script


def shell_blocks(page):
    """Each shell block's command lines, and the lines of output that it shows."""
    for language, body in SHELL_BLOCK.findall(text_of(page)):
        lines = textwrap.dedent(body).replace("\\\n", " ").splitlines()
        if language == "sh":
            yield [line for line in lines if line and not line.startswith("#")], []
        else:
            typed = [line for line in lines if line.startswith("$ ")]
            yield [line[2:] for line in typed], [line for line in lines if line not in typed]


def bridge_commands(page):
    """The arguments of every `onnx-bridge ...` line, in a shell block or in the prose."""
    lines = [line for commands, _ in shell_blocks(page) for line in commands]
    lines += re.findall(r"`([^`]*)`", prose_of(page))
    found = (re.fullmatch(r"(?:\./dev )?onnx-bridge\s(.+)", line, re.DOTALL) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def runnable_blocks(page):
    """The shell blocks that work on the repository's own cases, and so need no file of the reader's."""
    return [
        (commands, shown)
        for commands, shown in shell_blocks(page)
        if any("testdata/" in line for line in commands)
        and all(line.split()[0] in MODULES for line in commands)
    ]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_shows_how_to_validate_and_export():
    assert {arguments[0] for arguments in bridge_commands(ROOT / "README.md")} >= {"validate", "export"}


def test_the_manual_has_at_most_20000_words_beside_its_generated_tables():
    written = [page for page in ROOT.glob("docs/*.md") if not page.stem.endswith("-exports")]
    assert sum(len(text_of(page).split()) for page in [ROOT / "README.md", *written]) <= 20_000


def test_the_readme_links_to_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_manual_shows_every_command():
    assert {arguments[0] for page in PAGES for arguments in bridge_commands(page)} >= set(COMMANDS)


@each(filter(script_of, PAGES))
def test_the_python_of_a_page_runs(page, tmp_path):
    script = tmp_path / f"{page.stem}-page.py"
    script.write_text(script_of(page), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr


@each(filter(bridge_commands, PAGES))
def test_the_commands_of_a_page_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("MyApp/bin/Release/net8.0").mkdir(parents=True)  # The parser checks that --ort-dir exists.
    for name, *arguments in bridge_commands(page):
        assert name in COMMANDS or name == "--help"
        if arguments and "--help" not in arguments:  # Prose may name a command without calling it.
            COMMANDS[name].make_context(name, arguments)


@each(page for page in PAGES if page.stem in COMMANDS)
def test_a_command_s_page_names_only_flags_that_exist(page):
    flags = {
        flag
        for command in COMMANDS.values()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
    }
    plugin = (ROOT / "bridge" / "pytest_plugin.py").read_text(encoding="utf-8")
    flags |= set(re.findall(r"--onnx-[a-z-]+", plugin))
    assert set(re.findall(r"`(--?[a-z][a-z-]*)", prose_of(page))) - flags == set()


@each(filter(runnable_blocks, PAGES))
def test_the_commands_on_our_own_cases_run_and_print_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "testdata" / "cases", tmp_path / "testdata" / "cases")
    for commands, shown in runnable_blocks(page):
        printed = []
        for program, *arguments in (shlex.split(line, comments=True) for line in commands):
            result = subprocess.run(
                [sys.executable, "-m", MODULES[program], *arguments],
                cwd=tmp_path,
                env=os.environ | {"PYTHONUTF8": "1"},
                capture_output=True,
                encoding="utf-8",
                timeout=120,
            )
            assert result.returncode == 0, result.stdout + result.stderr
            printed += result.stdout.splitlines()
        assert [line for line in shown if line.strip() != "..." and line not in printed] == []


@each(PAGES)
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    broken = []
    for path, anchor in re.findall(
        r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))
    ):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
