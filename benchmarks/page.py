"""A step on the page, timed in Chromium."""

import runpy
from pathlib import Path

browsing = runpy.run_path(str(Path(__file__).parents[1] / "tests/extras/browsing.py"))

# name: (scenario, participants a problem)
STEPS = {
    "Step, 1,200 TPT participants": ("tpt-estimation", 20),
    "Step, 12,000 TPT participants": ("tpt-estimation", 200),
    "Step, 1,000 sorting e-mails, with the scenario's own plot": ("phishing", 1000),
    "Step, 4,000 on a network, with the scenario's own plot": ("social-learning", 4000),
}

_STEP = """async (trial) => {
    const frame = () => new Promise(requestAnimationFrame), start = performance.now();
    document.querySelector("[data-action=step]").click();
    while (!document.querySelector(".status dd").innerText.startsWith(trial + " ")) await frame();
    await document.querySelector("img.own")?.decode();
    await frame();
    return performance.now() - start;
}"""


def step_times(scenario, participants):
    with browsing["served"](scenario) as address, browsing["chromium"]() as browser:
        tab = browsing["Tab"](browser, address)
        tab.type("participants", str(participants))
        return [tab.page.evaluate(_STEP, trial) for trial in range(1, 101)]
