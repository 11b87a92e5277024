"""The page, in headless Chromium."""

import io
import runpy
import sys
from http.client import HTTPConnection

import pandas as pd
import pytest
from browsing import Tab, chromium, served
from PIL import Image
from playwright.sync_api import expect

from ibl_abm import load_scenario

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


def blue_pixels(tab):
    picture = Image.open(io.BytesIO(tab.page.locator(".pictures img").first.screenshot()))
    return sum(n for n, (r, _, b) in picture.convert("RGB").getcolors(2**20) if b - r > 100)


def test_steps_draw_the_run(tab):
    expect(tab.page.locator(".ibl img")).to_have_count(4)
    assert blue_pixels(tab) == 0
    sim = load_scenario("tpt-estimation")(rng=1)
    for trial in (1, 2, 3):
        tab.click("Step")
        tab.at(trial)
        sim.step()
    expect(tab.figure("A-rate")).to_have_text(f"{sim.history.a_rate():.4f}")
    tab.type("participant", "77")
    why = sim.agents[76].explain()
    tab.shows(f"{why.instances['activation'].iloc[-1]:.4g}")
    tab.shows(f"Trial 3: chose {why.choice!r}")
    tab.click("Run to end")
    tab.at(100)
    tab.page.wait_for_timeout(500)
    assert blue_pixels(tab) > 200


def test_the_script_repeats_a_run_with_swaps_during_play(tab, tmp_path):
    tab.type("seed", "4711")
    tab.type("decay", "6.715")
    tab.shows("decay=6.715")
    tab.click("▶")
    tab.at("[2-9]")
    tab.pick("policy", "ibl")
    expect(tab.field("decay")).to_have_value("5")  # the buttons move as the fields change
    tab.click("Apply to participant 1")
    tab.shows("Policy: IBL(decay=5, noise=1.5)")
    tab.pick("policy", "i-saw")
    expect(tab.field("explore")).to_be_visible()
    tab.click("Apply to all")
    tab.shows("Policy: ISAW")
    after_swap = int(tab.figure("Trial").inner_text().split()[0])
    tab.at(f"({'|'.join(map(str, range(after_swap + 2, 100)))})")  # it is still playing
    tab.click("Run to end")
    tab.at(100)
    script = tab.download("Script", tmp_path)
    trials = runpy.run_path(str(script))["trials"]
    assert trials.info["seed"] == 4711 and script.read_text().count(".policy = ") == 3
    expect(tab.figure("R-rate")).to_have_text(f"{trials.r_rate():.4f}")
    expect(tab.figure("A-rate")).to_have_text(f"{trials.a_rate():.4f}")
    downloaded = pd.read_csv(tab.download("Trials", tmp_path))
    assert (downloaded.pop("ibl_prior") == 30).all()
    pd.testing.assert_frame_equal(downloaded, trials.to_frame())
    tab.click("Reset")
    tab.at(0)
    assert "while" not in tab.download("Script", tmp_path).read_text()


def test_resetting_twice_keeps_the_settings(tab):
    tab.type("participants", "3")
    tab.type("seed", "9")
    tab.type("noise", "0.123")
    tab.type("trials", "2")
    scenario = load_scenario("tpt-estimation")
    trials = scenario(None, scenario.policy.replace(noise=0.123), 3, 2, rng=9).run()
    for _ in range(2):
        tab.shows("0 of 2")
        tab.click("▶")
        tab.at(2)
        expect(tab.figure("R-rate")).to_have_text(f"{trials.r_rate():.4f}")
        expect(tab.button("Step")).to_be_disabled()
        tab.click("Keep run")
        tab.click("Reset")
    tab.shows("Run 2: the scenario's own (noise 0.123), participants 3, trials 2, seed 9")
    expect(tab.field("noise")).to_have_value("0.123")


def test_typing_during_play_loses_no_key(tab):
    tab.click("▶")
    tab.at("[1-9]")
    tab.field("decay").select_text()
    tab.page.keyboard.type("1.2345\n", delay=250)
    tab.shows("To give everyone this policy")
    tab.click("Apply to all")
    tab.shows("decay=1.2345,")


def test_play_goes_on_answering_clicks(tab, tmp_path):
    tab.type("trials", "2000")
    tab.shows("0 of 2,000")
    tab.click("▶")
    for _ in range(15):
        tab.click("Apply to participant 1")
        tab.page.wait_for_timeout(170)
    tab.click("❚❚")
    expect(tab.button("Step")).to_be_enabled()
    assert tab.download("Script", tmp_path).read_text().count("participant_in(0)") == 15


def test_a_slider_sets_its_value(tab):
    tab.page.locator(".field", has=tab.field("p")).get_by_role("slider").press("ArrowRight")
    expect(tab.field("p")).to_have_value("0.63")
    tab.shows("p=0.63")


def test_a_bad_value_shows_beside_its_control_and_the_run_survives(tab):
    tab.click("Step")
    tab.at(1)
    for label, text, message in [
        ("decay", "12", "from 0 to 10"),
        ("seed", "<b>x</b>", "seed is '<b>x</b>'"),
        ("participants", "10000", "at most 10,000,000"),
        ("participant", "0", "from 1 to 1,200"),
    ]:
        tab.type(label, text)
        expect(tab.page.locator(".field", has=tab.field(label))).to_contain_text(message)
    tab.click("Step")
    tab.at(2)
    tab.type("decay", "2")
    expect(tab.page.get_by_role("alert")).to_have_count(3)


def test_another_scenario_stops_play_and_can_be_stepped(tab):
    tab.click("▶")
    tab.at("[1-9]")
    tab.pick("scenario", "habit")
    tab.shows("a habit sets in")
    tab.page.wait_for_timeout(1000)
    tab.at(0)
    tab.click("Step")
    tab.at(1)


def test_two_tabs_do_not_share_a_run(tab, browser, address):
    other = Tab(browser, address)
    tab.type("decay", "1")
    for trial in (1, 2):
        tab.click("Step")
        tab.at(trial)
    other.click("Step")
    other.at(1)
    other.shows("decay=6.71")
    tab.at(2)


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 101), ({"Origin": "http://elsewhere.test"}, 403), ({"Host": "elsewhere.test"}, 400)],
)
def test_only_its_own_pages_can_connect(address, headers, status):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Origin": address}
    upgrade |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
    upgrade["Cookie"] = "solara-session-id=1"
    connection = HTTPConnection(address.removeprefix("http://"))
    path = "/" if "Host" in headers else "/jupyter/api/kernels/1/channels?session_id=1"
    connection.request("GET", path, headers=headers if "Host" in headers else upgrade | headers)
    with connection.getresponse() as response:
        assert response.status == status
    connection.close()


def test_a_users_file_with_data_a_failure_and_markup(browser, tmp_path):
    (tmp_path / "mine.py").write_text("""
from ibl_abm import *

class Brittle(Policy):
    limit: int = parameter(2, low=1, high=9)

    def choose(self, participant):
        assert participant.trial <= self.limit, "<i>worn out</i>"
        return "<b>x</b>"

class Mine(Simulation):
    '''<u>Mine</u>'''
    problems = {"<s>p</s>": Gambles({"<b>x</b>": [1], "$=1+1$": [0, 3]})}
    policy = Brittle()
""")
    (tmp_path / "class.csv").write_text(
        "participant,trial,choice,outcome\n1,1,<b>x</b>,1\n1,2,$=1+1$,3\n"
    )
    with served(tmp_path / "mine.py", "--data", tmp_path / "class.csv") as address:
        tab = Tab(browser, address)
        tab.click("▶")
        tab.shows("AssertionError: <i>worn out</i>")
        tab.at(2)
        expect(tab.figure("MSD(R), your data")).to_have_text("0.2500")
        tab.pick("policy", "ibl")
        expect(tab.field("decay")).to_be_visible()
        tab.click("Apply to all")
        tab.shows("Policy: IBL")
        tab.click("Step")
        tab.at(3)
        tab.shows("<u>Mine</u>")
        assert tab.page.locator(".ibl :is(u, s, b b, td b, span b, pre i)").count() == 0
        assert tab.faults == []
        tab.page.close()
