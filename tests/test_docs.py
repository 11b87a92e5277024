"""The examples in the README and the manual run, and print what they say."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)[^\n]*\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
IOWA = ROOT.parent / "shared/data/iowa"
CASES = ROOT / "tests/cases"
ELSEWHERE = ("ibl-abm reproduce", "ibl-abm app")  # other tests run these


def squeezed(text):
    return [line.split() for line in text.strip().splitlines()]


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.name)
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


def test_the_api_reference_is_that_of_the_docstrings():
    made = runpy.run_path(str(ROOT / "docs/make_api.py"))["reference"]()
    assert made == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "Run docs/make_api.py."
