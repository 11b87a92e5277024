"""Each shipped scenario shows its effect."""

from ibl_abm import load_scenario


def run(name, **settings):
    return load_scenario(name)(rng=1, **settings).run()


def test_depleting_resource_is_run_down():
    late = run("depleting-resource").where(trial=range(51, 101))
    assert late.rate("graze") > 0.6
    assert 4 < late.mean_outcome() < 5.5
