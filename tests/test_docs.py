"""The examples in the README and the docs run as written: each page's Python and shell in order, in an empty folder."""

import os
import re
import shlex
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import pytest
import typer

import napari_tomoed as ted
from napari_tomoed.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
SHELLS = ("sh", "bash", "shell")
# A shell block of only such lines installs, tests or benchmarks the project, and so needs a clone. All others run.
IN_A_CLONE = ("scripts/", ".ci/", "pip ", "python benchmarks/", "python scripts/")
TOMOED = re.compile(r"(?:^|[;&|($])\s*tomoed\s", re.MULTILINE)


def blocks(page):
    return [(language, textwrap.dedent(code)) for language, code in BLOCK.findall(page)]


def runs(language, code):
    needs_clone = all(line.startswith(IN_A_CLONE) for line in code.splitlines() if line and not line.startswith("#"))
    return language == "python" or (language in SHELLS and not needs_clone)


def run_page(page):
    scope = {}
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    for language, code in blocks(page):
        if language == "python":
            exec(code, scope)
        elif runs(language, code):
            shell = ["bash", "-e", "-u", "-o", "pipefail", "-c", code]
            done = subprocess.run(shell, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, code + done.stdout + done.stderr


def commands_left_out(page):
    """Text that starts a `tomoed` command and is not run: in another kind of block, or in one that has no fence."""
    idle = [code for language, code in blocks(page) if not runs(language, code)]
    unfenced = re.findall(r"^(?: {4}|\t|\s*\$ ).*", BLOCK.sub("", page), re.MULTILINE)
    return [text for text in idle + unfenced if TOMOED.search(text)]


def inline_code(page):
    return [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", BLOCK.sub("", page))]


def unknown_words(line):
    """The command or options in a `tomoed` line that the program does not have."""
    commands = typer.main.get_command(app).commands
    name, *words = shlex.split(line)[1:]
    if name not in commands:
        return [] if name == "--help" else [name]
    known = {"--help", *(flag for option in commands[name].params for flag in option.opts)}
    return [word for word in words if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in known]


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(runs(*block) for block in blocks(page))])
def test_a_pages_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(PAGES[name])


def test_no_example_escapes():
    for name, page in PAGES.items():
        assert len(re.findall("```|~~~", page)) == 2 * len(blocks(page)), name
        assert {language for language, _ in blocks(page)} <= {"python", *SHELLS, "text", "json", "toml"}, name
        assert commands_left_out(page) == [], name


def test_the_scripts_that_the_docs_name_exist():
    named = {
        path
        for page in PAGES.values()
        for path in re.findall(r"(?<![\w/.])(?:scripts|benchmarks|\.ci)/[\w/.-]*\w", page)
    }
    assert {"scripts/test", "benchmarks/gpu.py"} <= named
    in_an_sdist = not (ROOT / ".ci").exists()
    assert [path for path in named if not (ROOT / path).exists() and not (in_an_sdist and path.startswith(".ci"))] == []


def test_commands_in_the_text_use_options_that_exist():
    lines = [code for page in PAGES.values() for code in inline_code(page) if code.startswith("tomoed ")]
    assert any("--" in line for line in lines)
    assert {line: unknown_words(line) for line in lines if unknown_words(line)} == {}


def test_these_checks_notice_a_faulty_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match="no such file"):
        run_page("1. First:\n\n   ```sh\n   tomoed info absent.tif | cat\n   true\n   ```\n")
    for page in ("```text\ntomoed demo\n```", "```sh\npip install . && tomoed demo\n```", "Run\n\n    tomoed demo\n"):
        assert commands_left_out(page)
    assert unknown_words("tomoed reconstruct a.tif -o b.tif --views 4 --method=fdk") == ["--views"]
    assert unknown_words("tomoed rebuild a.tif") == ["rebuild"]


def test_the_api_page_names_everything():
    assert [name for name in ted.__all__ if not re.search(rf"`{name}\b", PAGES["docs/api.md"])] == []
