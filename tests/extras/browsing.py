"""Starting `ibl-abm app`, and using it in Chromium. The benchmarks do so too."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@contextmanager
def served(*arguments, python=(sys.executable, "-m", "ibl_abm")):
    """Yield the address of a server, which must then stop quietly on Ctrl-C."""
    line = [*python, "app", "--port", "0", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            found = re.search(r"http\S+", server.stdout.readline())
            assert found, server.stderr.read()
            yield found[0]
            server.send_signal(signal.SIGINT)
            complaints = server.communicate(timeout=20)[1]
            assert complaints.strip() in ("", "Interrupted."), complaints
        finally:
            server.kill()


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    assert path, "Install Chromium, and put it on the path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_context(
            viewport={"width": 1366, "height": 768}
        )


class Tab:
    def __init__(self, browser, address):
        self.page, self.faults = browser.new_page(), []
        self.page.set_default_timeout(20_000)
        own = (address, address.replace("http", "ws"), "blob:", "data:")
        for event in ("request", "websocket"):
            self.page.on(event, lambda x: x.url.startswith(own) or self.faults.append(x.url))
        self.page.on("response", lambda x: x.ok or x.status == 304 or self.faults.append(x.url))
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.goto(address)
        self.at(0)

    def answered(self):
        expect(self.page.locator(".ibl")).to_have_attribute("aria-busy", "false")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()

    def do(self, *names):
        for name in names:
            self.click(name)
            self.answered()

    def finish(self):
        self.do("Run to end")
        expect(self.button("Run to end")).to_be_disabled()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def type(self, label, text):
        self.field(label).fill(text)
        self.field(label).press("Enter")
        self.answered()

    def pick(self, label, text):
        self.field(label).select_option(label=text)
        self.answered()

    def figure(self, name):
        return self.page.locator(f'dt:text-is("{name}") + dd')

    def legend(self):
        """Return the two means of each line, by its label."""
        rows = [x.split("\t") for x in self.page.locator(".legend tr").all_inner_texts()[1:]]
        return {label.strip(): means for label, *means in rows}

    def trial(self):
        return int(self.figure("Trial").inner_text().split()[0].replace(",", ""))

    def at(self, trial):
        expect(self.figure("Trial")).to_have_text(re.compile(f"^{trial} of"))

    def shows(self, text):
        expect(self.page.locator(".ibl")).to_contain_text(text)

    def download(self, label, folder):
        with self.page.expect_download() as download:
            self.click(label)
        path = Path(folder, download.value.suggested_filename)
        download.value.save_as(path)
        return path
