"""The page, in headless Chromium."""

import re
import runpy
import sys
import time
from http.client import HTTPConnection

import numpy as np
import pandas as pd
import pytest
from browsing import Tab, chromium, served
from playwright.sync_api import expect

from ibl_abm import Gambles, Simulation, load_scenario, preset
from ibl_abm.app import page

# The server, made to complain if it turns to any other machine.
WATCHED = """
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo") and "127.0.0.1" not in str(arguments):
        print(event, arguments, file=sys.stderr)
        raise OSError
sys.addaudithook(watch)
from ibl_abm.cli import main
main()
"""


@pytest.fixture(scope="module")
def address():
    with served(python=(sys.executable, "-c", WATCHED)) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, address):
    tab = Tab(browser, address)
    yield tab
    assert tab.faults == []
    tab.page.close()


def drawn(tab, kind="run"):
    """Return the rates that the lines of the first chart show, read off its axis."""
    chart = tab.page.locator(".chart").first
    one, zero = (
        float(chart.locator(f'text:text-is("{x}")').first.get_attribute("y")[:-1]) for x in (1, 0)
    )
    paths = [x.get_attribute("d") for x in chart.locator(f"path.{kind}").all()]
    return [(np.array(re.findall(r" ([\d.]+)", x), float) - zero) / (one - zero) for x in paths]


def test_steps_draw_the_run_and_any_trial_is_explained(tab):
    assert drawn(tab) == []
    sim, whys = load_scenario("tpt-estimation")(rng=1), []
    for _ in range(3):
        tab.do("Step")
        sim.step()
        whys.append(sim.agents[76].explain())
    expect(tab.figure("A-rate")).to_have_text(f"{sim.history.a_rate():.4f}")
    tab.finish()
    expect(tab.button("Step")).to_be_disabled()
    assert drawn(tab)[0] == pytest.approx(sim.run().r_rate("trial"), abs=1e-3)
    assert drawn(tab, "people")[0] == pytest.approx(sim.human.by_trial["r_rate"], abs=1e-3)
    tab.type("participant", "77")
    for why in whys[::-1]:
        tab.type("trial", str(why.trial))
        tab.shows(f"Trial {why.trial}: chose {why.choice!r}")
        for name in ("activation", "base_level", "noise_term"):
            tab.shows(f"{why.instances[name].iloc[-1]:.4g}")
    tab.shows("0 (prior)")
    tab.shows("temperature: 1.98")


def test_a_scenario_opens_on_its_conditions_and_splits_by_any_column(tab):
    tab.pick("scenario", "rare-events")
    tab.finish()
    trials = load_scenario("rare-events")(rng=1).run()
    rates = trials.r_rate("problem")
    assert rates.round(2).tolist() == [0.18, 0.82]
    assert {k: x[0] for k, x in tab.legend().items()} == {
        f"This run, {label}": f"{rate:.4f}" for label, rate in rates.items()
    }
    assert sorted(x.mean() for x in drawn(tab)) == pytest.approx(rates, abs=1e-3)
    tab.pick("split by", "forgone_risky")
    frame = trials.to_frame().query("forgone_risky == 32")
    assert tab.legend()["This run, forgone_risky 32"][0] == "0.0000" and len(frame)
    tab.pick("problem", rates.index[1])
    expect(tab.field("low")).to_have_value("-32")
    expect(tab.field("feedback").locator(":checked")).to_have_text("full")


@pytest.mark.parametrize(
    ("name", "pictures"),
    [("phishing", "img.own"), ("spatial-dilemma", ".map path"), ("gridworld", ".one .map text")],
)
def test_own_plots_and_maps_are_live(tab, name, pictures):
    tab.pick("scenario", name)
    tab.type("participants", "16")
    seen = set()
    for _ in range(3):
        tab.do("Step")
        expect(tab.page.locator(pictures).last).to_be_attached()
        seen.add(tuple(x.evaluate("x => x.outerHTML") for x in tab.page.locator(pictures).all()))
    assert len(seen) > 1
    expect(tab.page.locator(".failure, p.own")).to_have_count(0)


def test_the_script_repeats_a_run_with_swaps_during_play(tab, tmp_path):
    tab.type("seed", "4711")
    tab.type("decay", "6.715")
    tab.shows("decay=6.715")
    tab.click("Play")
    tab.at("([2-9]|[1-9]\\d)")
    tab.pick("policy", "ibl")
    tab.click("Apply to participant 1")
    tab.shows("Policy: IBL(decay=5, noise=1.5)")
    tab.pick("policy", "i-saw")
    tab.click("Apply to all")
    tab.shows("own traits: explore")
    tab.finish()
    script = tab.download("Save script", tmp_path)
    trials = runpy.run_path(str(script))["trials"]
    assert trials.info["seed"] == 4711 and script.read_text().count(".policy = ") == 3
    expect(tab.figure("R-rate")).to_have_text(f"{trials.r_rate():.4f}")
    downloaded = pd.read_csv(tab.download("Save trials", tmp_path))
    assert (downloaded.pop("ibl_prior") == 30).all()
    pd.testing.assert_frame_equal(downloaded, trials.to_frame())
    tab.do("Reset")
    assert "while" not in tab.download("Save script", tmp_path).read_text()


def test_kept_runs_keep_their_view_their_colour_and_the_policies_that_chose(tab):
    tab.type("trials", "2")
    tab.type("noise", "0.123")
    tab.pick("problem", "1")
    tab.finish()
    first, curve = tab.legend()["This run"], drawn(tab)
    tab.pick("policy", "ibl")
    expect(tab.button("Apply to all")).to_be_disabled()
    tab.do("Keep run", "Reset", "Step")
    tab.pick("problem", "2")
    tab.pick("policy", "random")
    tab.do("Apply to all", "Keep run")
    legend = tab.legend()
    label = "Run 1: the scenario's own (noise 0.123), seed 1, trials 2; problem 1; share of risky"
    assert legend[label] == first
    assert "Run 2: ibl, seed 1, trials 2; problem 2; share of risky" in legend
    assert drawn(tab, "kept")[-1].tolist() == curve[0].tolist()
    swatch = tab.page.locator('.legend td:has-text("Run 2") i')
    colour = swatch.get_attribute("style")
    tab.do("Keep run", "Keep run", "Keep run")
    assert "Run 1" not in str(tab.legend()) and swatch.get_attribute("style") == colour


def test_the_scenario_menu_discards_nothing(tab):
    tab.do("Step", "Keep run")
    tab.field("scenario").press("ArrowDown")
    tab.page.keyboard.press("Escape")
    tab.answered()
    tab.shows("Technion")
    tab.click("Play")
    tab.pick("scenario", "habit")
    tab.page.wait_for_timeout(400)
    tab.at(0)
    tab.pick("scenario", "tpt-estimation")
    assert tab.trial() > 1 and "Run 1" in str(tab.legend())


def test_typing_and_clicks_during_play_are_not_lost(tab, tmp_path):
    tab.type("trials", "2000")
    tab.type("pause, ms", "0")
    tab.click("Play")
    tab.at("[1-9]\\d*")
    tab.field("decay").select_text()
    tab.page.keyboard.type("1.2345\n", delay=120)
    tab.shows("To give everyone this policy")
    for _ in range(10):
        tab.button("Apply to participant 1").click(delay=100)
    tab.do("Pause")
    tab.shows("decay=1.2345,")
    assert tab.download("Save script", tmp_path).read_text().count("participant_in(0)") == 10


def test_nothing_acts_while_a_box_is_refused_and_a_click_after_mending_it_counts(tab, tmp_path):
    tab.do("Step")
    place = tab.button("Apply to all").bounding_box()
    tab.field("p").fill("0,9")
    tab.do("Apply to all", "Step", "Reset", "Keep run")
    tab.shows("First correct or empty the box for p.")
    tab.shows("with a point for decimals")
    tab.type("seed", "x")
    assert tab.trial() == 1 and tab.button("Apply to all").bounding_box() == place
    tab.type("seed", "")
    tab.field("p").fill("0.9")
    tab.button("Apply to all").click(delay=400)
    tab.answered()
    script = tab.download("Save script", tmp_path).read_text()
    assert script.count(".policy = ") == 1 and "p=0.9" in script


def test_bad_values_show_beside_their_controls(tab):
    tab.pick("problem", "3")
    for label, text, message in [
        ("decay", "12", "from 0 to 10"),
        ("noise", "true", "noise is 'true'"),
        ("seed", "<b>x</b>", "seed is '<b>x</b>'"),
        ("participants", "10000", "at most 10,000,000"),
        ("participant", "0", "from 41 to 60"),
        ("high", "1e300", "too large"),
    ]:
        tab.type(label, text)
        expect(tab.page.locator(".field", has=tab.field(label))).to_contain_text(message)
        expect(tab.field(label)).to_have_value(text)
    tab.type("participants", "1,000")
    expect(tab.field("participants")).to_have_value("1000")
    expect(tab.page.get_by_role("alert")).to_have_count(5)


def test_controls_have_names_exact_steps_and_legible_ticks(tab):
    for _ in range(5):
        tab.field("decay slider").press("ArrowRight")
    tab.answered()
    expect(tab.field("decay")).to_have_value("7.2")
    tab.shows("decay=7.2,")
    tree = tab.page.locator(".ibl").aria_snapshot()
    assert '- slider "p slider"' in tree and '- button "Play"' in tree
    assert not re.search(r"- (slider|button|textbox|combobox|img)(:|$| \[)", tree, re.MULTILINE)
    tab.page.set_viewport_size({"width": 1024, "height": 768})
    assert (
        min(x.bounding_box()["height"] for x in tab.page.locator(".chart text:not(:empty)").all())
        >= 12
    )
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 1024


def test_two_tabs_do_not_share_a_run(tab, browser, address):
    other = Tab(browser, address)
    tab.type("decay", "1")
    tab.do("Step", "Step")
    other.do("Step")
    other.shows("decay=6.71")
    assert (tab.trial(), other.trial()) == (2, 1)


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 101), ({"Origin": "http://elsewhere.test"}, 403), ({"Host": "elsewhere.test"}, 400)],
)
def test_only_its_own_pages_can_connect(address, headers, status):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Origin": address}
    upgrade |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
    connection = HTTPConnection(address.removeprefix("http://"))
    path = "/" if "Host" in headers else "/messages"
    connection.request("GET", path, headers=headers if "Host" in headers else upgrade | headers)
    with connection.getresponse() as response:
        assert response.status == status
    connection.close()


def test_a_class_sees_its_own_task_and_can_type_its_payoffs(browser, tmp_path):
    task = Gambles({"Left": {10: 0.5, 0: 0.5}, "Right": 4})
    people = Simulation(task, preset("ibl"), 25, 50, rng=5).run()
    frame = people.to_frame().drop(columns="problem")
    frame.to_csv(tmp_path / "class.csv", sep=";", index=False)
    with served("--data", tmp_path / "class.csv") as address:
        tab = Tab(browser, address)
        tab.shows("0 of 50")
        share = (frame.query("choice == 'Left'").outcome == 10).mean()
        assert (
            f"{share:.4g}" in (text := tab.field("payoffs").input_value())
            or f"{1 - share:.4g}" in text
        )
        tab.type("payoffs", "Left: 10 with 0,5 or 0; Right: 4")
        tab.shows("A chance of 'Left' is '0,5'")
        tab.type("payoffs", "left: 10 or 0; Right: 4")
        tab.type("trials", "100")
        tab.finish()
        assert drawn(tab, "people")[0] == pytest.approx(people.rate("Left", "trial"), abs=1e-3)
        trials = runpy.run_path(str(tab.download("Save script", tmp_path)))["trials"]
        direct = Simulation(task, preset("ibl-inertia"), 500, 100, rng=1).run()
        assert trials.to_frame().equals(direct.to_frame())
        gap = direct.where(trial=range(51)).a_rate() - people.a_rate()
        expect(tab.figure("MSD(A), your data")).to_have_text(f"{gap**2:.4f}")
        assert tab.faults == []
        tab.page.close()


def test_failures_markup_and_stopping_in_a_users_file(browser, tmp_path):
    (tmp_path / "mine.py").write_text(f"""
import time
from ibl_abm import *

class Brittle(Policy):
    limit: int = parameter(2, low=1, high=9)

    def choose(self, participant):
        assert participant.trial <= self.limit, "<i>worn out</i>"
        return "<b>x</b>"

class Leaky(Problem):
    last: int = parameter(4)
    options, highest_outcome = ("<b>x</b>", "$=1+1$"), 1

    def payoffs(self, batch):
        time.sleep(0.02 if self.last else 99)
        with open({str(tmp_path / "steps")!r}, "a") as file:
            file.write(".")
        return [1, 1 / max(self.last - batch.trial, 0)]

class Mine(Simulation):
    '''<u>Mine</u>'''
    problems = {{"<s>p</s>": Leaky()}}
    policy = Brittle()
    trials, prior = 1000, 2
""")
    with served(tmp_path / "mine.py") as address:
        tab = Tab(browser, address)
        tab.click("Play")
        tab.shows("AssertionError: <i>worn out</i>")
        tab.shows("Apply another policy")
        tab.at(2)
        tab.pick("policy", "ibl")
        tab.do("Apply to all", "Step", "Step")
        tab.shows("The fault is in the problem")
        tab.shows("<u>Mine</u>")
        assert tab.page.locator(".ibl :is(u, s, b b, td b, span b, pre i, option *)").count() == 0
        tab.type("last", "9999")
        tab.do("Reset")
        tab.click("Run to end")
        tab.do("Stop")
        stopped = tab.trial()
        tab.page.wait_for_timeout(700)
        assert 0 < stopped == tab.trial() < 1000 and tab.faults == []
        tab.click("Play")
        tab.shows("Pause")
        tab.page.close()
        time.sleep(0.5)
        steps = (tmp_path / "steps").read_text()
        time.sleep(0.5)
        assert (tmp_path / "steps").read_text() == steps
        tab = Tab(browser, address)
        tab.type("last", "0")
        tab.click("Step")  # Ctrl-C comes in the middle of this step
        tab.page.wait_for_timeout(300)


def test_the_widget_runs_the_same_page(browser):
    """A notebook's front end is played by a stand-in for anywidget's model."""
    widget, tab = page("habit"), browser.new_page()
    replies = []
    widget.send = lambda reply, buffers: replies.append(reply)
    tab.expose_function("send", lambda x: widget._handle_custom_msg(x, []) or replies.pop())
    tab.evaluate(
        """async (code) => {
            const heard = new Set();
            const url = URL.createObjectURL(new Blob([code], {type: "text/javascript"}));
            const model = {
                on: (_, f) => heard.add(f),
                off: (_, f) => heard.delete(f),
                send: async (x) => { const y = await send(x); [...heard].forEach((f) => f(y)) },
            };
            (await import(url)).default.render({model, el: document.body});
        }""",
        widget._esm,
    )
    tab.get_by_role("button", name="Run to end").click()
    expect(tab.locator(".status")).to_contain_text("100 of 100")
    tab.close()
