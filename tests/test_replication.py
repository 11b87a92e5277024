import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import PAPER, ROOT
from scipy import stats

from ibl_abm import IBL, tpt
from ibl_abm.studies.replication import study
from ibl_abm.studies.replication.claims import Verdict, below_zero, combined
from ibl_abm.studies.replication.intervals import Difference, curve_differences, msd_difference

RAW = ROOT.parent / "shared/data/tpt-raw/RawDecExpEst.zip"


@pytest.mark.slow
def test_reproduce_end_to_end(tmp_path):
    command = [sys.executable, "-m", "ibl_abm", "reproduce", "--out", tmp_path, "--seed", "3"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert printed.stderr == ""
    assert "holds  Inertia lowers the MSD (competition set)" in printed.stdout
    assert "holds in part  Inertia has the lower MSDs for every p" in printed.stdout

    first, second = (pd.read_csv(tmp_path / f"table{n}.csv") for n in (1, 2))
    values = ["model", "measure", "decay", "noise", "p_inertia"]
    assert list(first) == [*values, "msd", "mse", "r", "aic"]
    assert first[values].equals(second[values])
    total = first.groupby("model")["msd"].sum()
    assert 0.020 < total["ibl"] <= 0.024
    assert 0.008 < total["ibl-inertia"] <= 0.0105
    expected_aic = [100, 99, 100, 99] * np.log(second["mse"]) + [4, 4, 6, 6]
    assert list(second["aic"]) == pytest.approx(list(expected_aic))
    sweep = pd.read_csv(tmp_path / "sweep.csv", index_col="p_inertia")
    assert list(sweep.index) == [p / 20 for p in range(21)]
    assert sweep["msd_sum"].idxmin() in (0.55, 0.6, 0.65)

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == 5
    assert not re.search(r"https?:|\bnan\b", re.sub(r"base64,[^\"]+", "", page))
    assert all(f">{value:.4f}<" in page for value in [*first["msd"], *second["msd"]])
    assert all((tmp_path / f"figure{n}.png").stat().st_size > 10_000 for n in range(1, 5))


def test_a_difference_is_judged_by_its_interval():
    verdicts = [below_zero(Difference(0, low, low + 1)) for low in (-2, -0.5, 1)]
    assert verdicts == [Verdict.HOLDS, Verdict.CLOSE, Verdict.FAILS]
    assert combined(verdicts) == Verdict.IN_PART
    assert combined(verdicts[1:]) == Verdict.FAILS
    assert combined([Verdict.CLOSE] * 2) == Verdict.CLOSE


def test_the_msd_interval_is_close_to_a_paired_t_interval():
    first, second, human = np.random.default_rng(1).random((3, 1, 60))
    test = stats.ttest_rel(((first - human) ** 2)[0], ((second - human) ** 2)[0])
    ours = msd_difference(first, second, human, seed=1)
    assert ours[1:] == pytest.approx(tuple(test.confidence_interval()), abs=0.01)


@pytest.fixture(scope="module")
def raw():
    """Whether each choice was risky, and an alternation, by problem, person and trial."""
    if not RAW.exists():
        pytest.skip("the raw TPT archive is not at hand")
    with zipfile.ZipFile(RAW) as archive:
        parts = [np.loadtxt(archive.open(name)) for name in archive.namelist()]
    rows = np.vstack(
        [np.column_stack([part, np.full(len(part), i)]) for i, part in enumerate(parts)]
    )
    risky = rows[np.lexsort(rows[:, [2, 0, -1, 1]].T), 8].reshape(60, 20, 100)
    return {"R": risky, "A": np.abs(np.diff(risky))}


def test_the_sampling_error_is_that_of_the_raw_data(raw):
    found = {key: made.mean(axis=2).var(axis=1, ddof=1).mean() / 20 for key, made in raw.items()}
    assert found == pytest.approx(tpt.SAMPLING_ERROR["estimation"], abs=5e-5)


@pytest.mark.parametrize(("index", "measure"), [(0, "R"), (1, "A")])
def test_curve_intervals_are_about_as_wide_as_the_raw_data_give(raw, index, measure):
    people = raw[measure].mean(axis=1)
    models = [
        study._curves((study._recipe("estimation", policy, 400), 1))[index, :, index:]
        for policy in (PAPER, IBL(8.31, 1.26))
    ]
    draws = []
    for drawn in np.random.default_rng(1).integers(60, size=(1500, 60)):
        human, curves = people[drawn].mean(axis=0), [model[drawn].mean(axis=0) for model in models]
        scores = [[np.mean((x - human) ** 2), np.corrcoef(x, human)[0, 1]] for x in curves]
        draws.append(np.subtract(*scores))
    widths = np.ptp(np.quantile(draws, [0.025, 0.975], axis=0), axis=0)
    ours = curve_differences(*models, tpt.human("estimation"), measure, seed=1)
    assert [ours[key].high - ours[key].low for key in ("mse", "r")] == pytest.approx(
        widths, rel=0.3
    )
