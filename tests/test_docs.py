"""The examples in the README and the manual run, and print what they say."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

import ibl_abm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)[^\n]*\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
WITH_EXAMPLES = [x for x in sorted((ROOT / "ibl_abm").rglob("*.py")) if b">>>" in x.read_bytes()]
IOWA = ROOT.parent / "shared/data/iowa"
CASES = ROOT / "tests/cases"
ELSEWHERE = ("ibl-abm reproduce", "ibl-abm app")  # other tests run these


def squeezed(text):
    return [line.split() for line in text.strip().splitlines()]


def marked(page):
    is_slow = page.name in ("iowa.md", "fitting.md", "data.md")
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if "```" in page.read_text()])
def test_examples(page, cli, capsys):
    names = {"__name__": "__main__"}
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    for language, code, shown in BLOCK.findall(page.read_text()):
        printed = ""
        if "import pyibl" in code:
            pytest.importorskip("pyibl", reason="PyIBL is licensed for research only, and optional")
        if '"iowa/' in code:
            if not IOWA.exists():
                pytest.skip("the Iowa data are not at hand")
            Path("iowa").symlink_to(IOWA)
        if language == "python":
            if saved := re.match(r"# (\w+\.py)\n", code):
                Path(saved[1]).write_text(code)
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
        for line in code.splitlines() if language == "sh" else ():
            if line.startswith("ibl-abm ") and not line.startswith(ELSEWHERE):
                result = cli(shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, result.output
                printed += result.output
        if shown:
            assert squeezed(printed) == squeezed(shown), f"{page.name} now prints:\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^::: ibl_abm\.(\w+)", (ROOT / "docs/api.md").read_text(), re.M)
    assert sorted(listed) == sorted(ibl_abm.__all__)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_in_docstrings(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    result = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert result.attempted > 0 == result.failed
