import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from helpers import ROOT


@pytest.mark.slow
def test_the_wheel_holds_all_that_a_run_needs(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = (
        "import ibl_abm; from ibl_abm.core import installation;"
        "print(installation.DATA, len(ibl_abm.load_scenario('tpt-competition').problems))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == [str(tmp_path / "ibl_abm/_shipped/data"), "60"]
    for name in (
        "reports/templates/replication.html",
        "py.typed",
        "_shipped/data/tpt-summary/README.md",
    ):
        assert (tmp_path / "ibl_abm" / name).is_file()


@pytest.mark.slow
def test_an_edit_to_one_kernel_reaches_the_cached_kernels_that_call_it(tmp_path):
    shutil.copytree(ROOT / "ibl_abm", tmp_path / "ibl_abm", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "ibl_abm/caller.py").write_text(
        "from ibl_abm.core.arrays import compiled\nfrom ibl_abm.memory.kernels.layout import TILE\n"
        "from ibl_abm.core.simd import exp\ncall = compiled(lambda: TILE * exp(0.0))"
    )
    code, printed = "from ibl_abm.caller import call; print(call())", []
    edits = [
        ("core/simd.py", "", ""),
        ("core/simd.py", "result if x > -700", "2 * result if x > -700"),
    ]
    for name, old, new in [*edits, ("memory/kernels/layout.py", "TILE = 224", "TILE = 8")]:
        path = tmp_path / "ibl_abm" / name
        path.write_text(path.read_text().replace(old, new))
        printed.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))
    assert list(map(float, printed)) == [224, 448, 16]
    assert list(tmp_path.rglob("caller*.nbi")), "it was cached"


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    listed = [*project["dependencies"], *extras["app"], *extras["cluster"], *extras["gym"]]
    declared = {"bs4"} | {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in listed}
    source = "\n".join(path.read_text() for path in (ROOT / "ibl_abm").rglob("*.py"))
    lines = re.findall(r"^ *(?:lazy )?(?:import (\w+)|from (\w+)\S* import )", source, re.M)
    assert set(map("".join, lines)) - declared - sys.stdlib_module_names == {"ibl_abm"}
