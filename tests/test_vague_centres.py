"""Population fits in which the choices say little about a centre."""

import numpy as np
import pytest
from test_fitting import FAST, repeaters

import ibl_abm as ibl
from ibl_abm import Policy, Uniform, fit, parameter
from ibl_abm.inference import method
from ibl_abm.inference.population import chains

FREE = ["p", "q"]


class Idle(Policy):
    """The choices say nothing about q, so its posterior is its prior."""

    p: float = parameter(0.5, low=0, high=1)
    q: float = parameter(0.5, low=0, high=1)

    def probabilities(self, batch):
        return batch.repeat(self.p, batch.evenly())


@pytest.fixture(scope="module")
def trials():
    return repeaters(Uniform(0.2, 0.9), 100, 8).assign(
        group=lambda x: x["participant"] % 2, age=lambda x: x["participant"] % 7
    )


@pytest.mark.parametrize("column", [None, "group", "age"])
def test_a_parameter_without_effect_keeps_its_prior(trials, column):
    found = fit(Idle(), trials, free=FREE, differs=column and {"q": column}, **FAST)
    draws = found._source.draws
    assert found.converged
    standard = [draws.centres[:, 1], np.log(draws.spreads[:, 1] / 0.3), draws.slopes[:, 1, None]]
    assert np.hstack(standard).mean(axis=0) == pytest.approx(0, abs=0.3)
    assert np.hstack(standard).std(axis=0) == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_both_kinds_of_chain_agree_about_groups_and_slopes(trials, monkeypatch):
    policy, found = ibl.Inertia(ibl.RandomChoice()), []
    for vague in (False, True):
        monkeypatch.setattr(chains.Draws, "vague", lambda *_, vague=vague: np.array([vague]))
        fits = [fit(policy, trials, differs={"p": x}, **FAST) for x in ("group", "age")]
        found.append(np.vstack([x.differences[["estimate", "low", "high"]] for x in fits]))
    assert (0.15 * np.ptp(found[0], axis=1) > abs(found[0] - found[1]).T).all()
    assert (found[0] != found[1]).all()


@pytest.mark.slow
def test_the_number_of_cores_changes_nothing(trials):
    one, two = (fit(Idle(), trials, free=FREE, **FAST | {"jobs": jobs}) for jobs in (1, 2))
    assert one.table.equals(two.table) and one.population.equals(two.population)


def test_held_out_scores_do_not_wait_for_the_intervals(trials, monkeypatch):
    monkeypatch.delattr(method, "exact_rounds")
    found = ibl.compare({"idle": Idle()}, trials, folds=2, free={"idle": FREE}, **FAST)
    scores = found.table.set_index("policy")["log_loss"]
    assert scores["idle"] == pytest.approx(scores["repeat the last choice"], abs=0.003)
    assert not found.notes
