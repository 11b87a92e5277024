"""A step on the page, timed in Chromium."""

import runpy
from pathlib import Path

browsing = runpy.run_path(str(Path(__file__).parents[1] / "tests/extras/browsing.py"))

# name: (scenario, participants a problem)
STEPS = {
    "Step, 1,200 TPT participants": ("tpt-estimation", 20),
    "Step, 12,000 TPT participants": ("tpt-estimation", 200),
    "Step, 1,000 sorting e-mails": ("phishing", 1000),
}

_STEP = """async (trial) => {
    const frame = () => new Promise(requestAnimationFrame);
    const pictures = () => [...document.querySelectorAll(".ibl img")];
    const before = pictures().map((x) => x.src), start = performance.now();
    [...document.querySelectorAll("button")].find((x) => x.innerText.trim() == "Step").click();
    const status = () => document.querySelector(".status dd").innerText;
    // The A-rate has no point on the first trial.
    const isNew = (x, i) => x.complete && (x.src != before[i] || (trial == 1 && i == 1));
    while (!status().startsWith(trial + " ") || !pictures().every(isNew)) await frame();
    await frame();
    return performance.now() - start;
}"""


def step_times(scenario, participants):
    with browsing["served"](scenario) as address, browsing["chromium"]() as browser:
        tab = browsing["Tab"](browser, address)
        tab.type("participants", str(participants))
        tab.page.wait_for_timeout(2000)
        return [tab.page.evaluate(_STEP, trial) for trial in range(1, 101)]
