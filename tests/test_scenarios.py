"""Each shipped scenario shows its effect."""

import pytest

from ibl_abm import load_scenario, preset, score


def run(name, **settings):
    return load_scenario(name)(rng=1, **settings).run()


def late(name, option, by="problem", **settings):
    trials = run(name, **settings)
    return trials.where(lambda frame: frame.trial > frame.trial.max() / 2).rate(option, by)


def test_a_depleting_resource_is_run_down():
    trials = run("depleting-resource").where(trial=range(51, 101))
    assert trials.rate("graze") > 0.6
    assert 4 < trials.mean_outcome() < 5.5


def test_final_choices_after_sampling_are_near_peoples():
    human = load_scenario("tpt-sampling").human
    fit = score(run("tpt-sampling").rates_like(human), human)["msd"]["R"]
    assert fit < 0.5 * human.by_problem["r_rate"].var()


def test_probability_learning_gives_matching():
    assert list(late("probability-learning", "left")) == pytest.approx([0.6, 0.75, 0.9], abs=0.04)


def test_choices_follow_changing_probabilities():
    trials = run("changing-probabilities")
    reversal = trials.where(problem="reversal").rate("left", "trial")
    assert reversal[50] > 0.7 > 0.3 > reversal[65]
    restless = trials.where(problem="restless").rate("left", "p_left")
    assert restless[0.8] > 0.65 > 0.35 > restless[0.2]


def test_forgone_payoffs_raise_risk_taking():
    rates = late("forgone-payoffs", "risky")
    assert min(rates["forgone too"], rates["forgone from 51"]) > rates["own outcome"] + 0.1


def test_rare_events_are_underweighted():
    rare_gain, rare_loss = late("rare-events", "risky")
    assert rare_gain < 0.3 < 0.7 < rare_loss


def test_the_hot_stove_makes_an_even_gamble_unpopular():
    rates = late("hot-stove", "risky")
    assert rates["control"] == pytest.approx(0.5, abs=0.03)
    assert rates["own outcome"] < 0.4


def test_an_early_warning_works_better_than_a_late_one():
    rates = late("warning", "risky")
    assert rates["early warning"] < rates["late warning"] - 0.3


def test_market_entry_follows_the_markets_capacity():
    entrants = 4 * late("market-entry", "enter")
    assert list(entrants) == pytest.approx([4, 3, 2, 1], abs=0.4)


def test_the_iowa_task_needs_no_prior_and_deck_b_is_a_favourite():
    trials = run("iowa-gambling")
    assert trials.info["prior"] == pytest.approx(500)
    assert trials.to_frame().groupby("participant")["choice"].nunique().min() == 4
    good = trials.assign(late=lambda frame: frame.trial > 50).rate(["C", "D"], "late")
    assert good[True] > max(good[False], 0.5)
    assert trials.rate("B") > 2 * trials.rate("A")


def test_ibl_cooperates_with_tit_for_tat_only_if_it_cares():
    caring = preset("ibl").replace(other_weight=1)
    assert late("prisoners-dilemma", "cooperate", "seat")[1] < 0.15
    assert late("prisoners-dilemma", "cooperate", "seat", policy=caring)[1] > 0.75


def test_partial_matching_lets_people_spot_phishing():
    policy = load_scenario("phishing").policy
    exact = policy.replace(mismatch=None, similarity=None, weights=None)
    partial, plain = (late("phishing", "flag", "phishing", policy=x) for x in (policy, exact))
    assert partial[True] - partial[False] > plain[True] - plain[False] + 0.3


def test_attendance_at_el_farol_settles_near_the_capacity():
    assert late("el-farol", "go").item() == pytest.approx(0.6, abs=0.02)


def test_a_denser_network_cures_the_hot_stove_effect():
    trials = run("social-learning").where(trial=range(51, 101))
    alone, few, many, most = trials.assign(k=lambda t: (t.participant - 1) % 4).r_rate("k")
    assert alone + 0.05 < few < many - 0.03
    assert [many, most] == pytest.approx([0.5, 0.5], abs=0.02)


def test_imitators_keep_cooperating_on_a_grid_and_learners_do_not():
    rates = late("spatial-dilemma", "cooperate")
    assert rates["learners"] < 0.3 < 0.7 < rates["imitators"]


def test_less_inertia_survives_in_a_changing_world():
    last = run("evolving-inertia").where(trial=600).to_frame().groupby("problem")["p"].mean()
    assert last["changing"] + 0.05 < last["stable"] < 0.45


def test_td_credit_finds_the_far_goal_most_often():
    returns = (
        run("gridworld", participants=40, episodes=40).where(episode=40).mean_return("problem")
    )
    assert returns["td"] > 0.9 > 0.8 > max(returns["equal"], returns["discounted"])


def test_false_warnings_deter_less_but_cost_the_attacker_more():
    trials = run("insider-attack", participants=50).where(episode=range(71, 101))
    attacks = trials.where(warned=True).rate("attack", "problem")
    assert attacks["truthful"] < 0.3 < 0.45 < attacks["sometimes false"]
    assert trials.where(warned=True, problem="sometimes false").mean_outcome() == pytest.approx(
        0, abs=0.6
    )
    assert trials.mean_return("problem").idxmax() == "truthful"
