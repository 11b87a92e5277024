import os

import numpy as np
import pytest
from helpers import GAMBLE, PAPER

from ibl_abm import IBL, Inertia, InputError, RiskySafe, Simulation, calibrate
from ibl_abm.inference import optimizers
from ibl_abm.inference import parallel as workers

FAST = {"progress": False, "jobs": 1, "rng": 1}


class Pair(Simulation):
    problems = [GAMBLE, RiskySafe(10, 0.1, 0, 1)]
    policy = PAPER
    participants = 500
    trials = 12


@pytest.fixture(scope="module")
def people():
    return Pair(policy=PAPER.replace(p=0.3), participants=20_000, rng=9).run()


@pytest.mark.parametrize("optimizer", ["cma", "genetic"])
@pytest.mark.slow
def test_a_known_parameter_is_recovered(people, optimizer, monkeypatch):
    monkeypatch.setattr(optimizers, "_GA_PATIENCE", 5)
    fit = calibrate(None, Pair, people, free="p", optimizer=optimizer, **FAST)
    assert fit.parameters == pytest.approx({"p": 0.3}, abs=0.03)
    assert fit.policy == PAPER.replace(p=fit.parameters["p"]), "each problem has its own prior"
    assert fit.loss != fit.candidates["loss"].min(), "scores must come from fresh draws"


def test_the_genetic_algorithm_stops_after_200_generations_without_change(monkeypatch):
    from pymoo.algorithms.soo.nonconvex.ga import GA

    generations, tried, ask = [], [], GA.ask
    monkeypatch.setattr(GA, "ask", lambda search: generations.append(1) or ask(search))

    def losses(points):
        tried.extend(map(tuple, points))
        return np.full(len(points), 1.0 if len(generations) < 7 else 0.5)

    optimizers.genetic(losses, np.zeros(3), seed=1)
    assert len(generations) == 207
    assert len(tried) == len(set(tried)) > 1000


def test_candidates_share_their_draws_so_an_idle_parameter_is_noticed(people):
    with pytest.raises(InputError, match="32 values of p_high all gave the very same rates"):
        calibrate(None, Pair, people, free={"p_high": (1 - 1e-12, 1)}, **FAST)


@pytest.mark.slow
def test_the_best_fit_is_scored_on_seeds_that_the_search_never_used(people):
    seeds = []

    class Noted(Pair):
        def after_trial(self, trial):
            seeds.extend([self.seed] * (trial == 1))

    fit = calibrate(None, Noted, people, free="p", participants=1000, **FAST)
    assert len(seeds) == len(fit.candidates) + 1
    assert len(set(seeds[:-1])) == 1 and seeds[-1] != seeds[0]


@pytest.mark.slow
def test_hooks_run_for_every_candidate(people):
    class Frozen(Pair):
        def before_trial(self, trial):
            if trial == 7:
                self.policy = Inertia(IBL(), p=1)

    fit = calibrate(None, Frozen, people, free="p", **FAST)
    assert fit.rates.by_trial["a_rate"].loc[7:].max() == 0
    assert fit.parameters["p"] < 0.1, "it makes up for the frozen trials"


@pytest.mark.slow
def test_two_cores_give_what_one_does(people, monkeypatch, tmp_path):
    class Local(Pair):  # as if from a notebook
        def after_trial(self, trial):
            (tmp_path / str(os.getpid())).touch()

    def start(self, begin=workers.Workers.start):
        begin(self)
        assert self._pool.up.wait(60)

    one = calibrate(None, Local, people, free="p", **FAST)
    monkeypatch.setattr(workers.Workers, "start", start)
    two = calibrate(None, Local, people, free="p", **FAST | {"jobs": 2})
    assert len(list(tmp_path.iterdir())) > 1
    assert two.candidates.equals(one.candidates)
    assert two.scores.equals(one.scores)


def test_ctrl_c_keeps_the_best_so_far(people):
    runs = []

    class Impatient(Pair):
        def before_trial(self, trial):
            runs.extend([self.policy.p] * (trial == 1))
            if len(runs) == 10 and trial == 1:
                raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="best so far"):
        fit = calibrate(None, Impatient, people, free="p", **FAST)
    assert fit.interrupted
    assert len(fit.candidates) == 9
    assert fit.parameters["p"] == fit.candidates.set_index("p")["loss"].idxmin()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"free": "dekay"}, "Did you mean 'decay'"),
        ({"free": "temperature"}, "no range with two ends"),
        ({"free": {"p": (0, 2)}}, "A bound of p is 2"),
        ({"free": {"p": (1, 0)}}, "lower one first"),
        ({"optimizer": "ga"}, "unknown optimizer 'ga'"),
        ({"target": None}, "no people's rates"),
        ({"trials": 5}, "People played trials 1 to 12"),
        ({"problems": [GAMBLE]}, "Only the human rates have problem 2"),
        ({"free": "p", "p": 0.5}, "both free and fixed"),
        ({"problems": [GAMBLE], "target": Pair([GAMBLE]).run()}, "2 rates cannot fix 3 parameters"),
        ({"jobs": 0}, "jobs is 0"),
    ],
)
def test_bad_input_is_named(people, arguments, message):
    with pytest.raises(InputError, match=message):
        calibrate(None, Pair, **FAST | {"target": people} | arguments)
