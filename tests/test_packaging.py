import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder
from helpers import ROOT


def test_the_wheel_holds_all_that_a_run_needs(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = (
        "import ibl_abm; from ibl_abm import shipped;"
        "print(shipped.DATA, len(ibl_abm.load_scenario('tpt-competition').problems))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == [str(tmp_path / "ibl_abm/_shipped/data"), "60"]
    for name in ("templates/replication.html", "py.typed", "_shipped/data/tpt-summary/README.md"):
        assert (tmp_path / "ibl_abm" / name).is_file()
