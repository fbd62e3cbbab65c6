"""The headless Firefox in which the tests open HTML reports."""

import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver

# Firefox calls its maker's servers by name, for updates, settings and telemetry. The reports are local files.
_NO_NETWORK = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}
# WebDriver's own log leaves out what a page's content security policy has blocked.
_KEEP_ERRORS = """() => {
    const errors = window.pageErrors = [];
    addEventListener("error", event => errors.push(event.message ?? `no ${event.target.tagName}`), true);
    addEventListener("unhandledrejection", event => errors.push(String(event.reason)));
    addEventListener("securitypolicyviolation", event => errors.push(event.violatedDirective));
    console.error = console.warn = (...parts) => errors.push(parts.join(" "));
}"""


class Firefox(webdriver.Firefox):
    def page_errors(self) -> list[str]:
        """What the open page has thrown, logged as a fault, failed to load, or had blocked."""
        return list(self.execute_async_script("setTimeout(() => arguments[0](window.pageErrors))"))


def start() -> Firefox:
    """The conda environment has Firefox and geckodriver. In a venv, Selenium finds or downloads them."""
    options = webdriver.FirefoxOptions()
    options.enable_bidi = True
    for argument in ("--headless", "--width=1400", "--height=1000"):
        options.add_argument(argument)
    for name, value in _NO_NETWORK.items():
        options.set_preference(name, value)
    prefix, variables, driver = Path(sys.prefix), dict(os.environ), None
    if (prefix / "conda-meta").is_dir():
        driver = shutil.which("geckodriver")
        assert driver, "geckodriver is not on the PATH: run the tests through ./dev"
        options.binary_location = shutil.which("firefox") or ""
        # This is Mozilla's own build, which looks for GTK and ALSA only where the system keeps them.
        variables["LD_LIBRARY_PATH"] = str(prefix / "lib")
    browser = Firefox(options, webdriver.FirefoxService(driver, env=variables))
    browser.script.add_preload_script(_KEEP_ERRORS)
    return browser
