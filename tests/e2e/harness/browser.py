"""Real Chromium, driven as a person would: by the words on the page."""

import json
import os
import tempfile
from collections.abc import Callable
from typing import Any

from .paths import LOGS, Unavailable, find_program
from .waiting import wait_for

try:
    from selenium import webdriver
    from selenium.common import exceptions
    from selenium.webdriver.chrome.service import Service
except ImportError:
    raise Unavailable("python3-selenium is not installed: see `make deps`") from None

# Chromium draws parts of its own window as web pages, even headless, which doubles the cost of starting it.
UNUSED_FEATURES = [
    *(
        "WebUIOmniboxPopup",
        "WebUIOmniboxAimPopup",
        "InitialWebUI",
        "WebUIReloadButton",
        "PreloadTopChromeWebUI",
    ),
    *("SpareRendererForSitePerProcess", "OptimizationHints", "MediaRouter", "Translate"),
]
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-extensions"),
    "--disable-component-extensions-with-background-pages",
    f"--disable-features={','.join(UNUSED_FEATURES)}",
]
DESKTOP, PHONE = (1280, 900), (360, 740)

# An open dialog hides the rest of the page, as it does from a person.
FIND = """
const [selector, name] = arguments;
const nameOf = (element) => element.ariaLabel ?? (element.labels?.[0] ?? element).innerText.split("\\n")[0];
const candidates = (document.querySelector("dialog") ?? document).querySelectorAll(selector);
return [...candidates].find((element) => element.checkVisibility() && nameOf(element) === name);
"""


class Browser:
    """It needs no stopping, since it ends with the host."""

    def __init__(self, url: str = "http://127.0.0.1:4646", records_requests: bool = True) -> None:
        self.url = url
        home = tempfile.mkdtemp()
        options: Any = getattr(webdriver, "ChromeOptions")()
        options.binary_location = find_program("chromium")
        for flag in (*FLAGS, f"--user-data-dir={home}", *(["--no-sandbox"] if os.getuid() == 0 else [])):
            options.add_argument(flag)
        logs = {"browser": "ALL"}
        if records_requests:  # Which slows each one down.
            logs["performance"] = "ALL"
            options.add_experimental_option("perfLoggingPrefs", {"enablePage": False})
        options.set_capability("goog:loggingPrefs", logs)
        options.add_experimental_option(
            "prefs", {"session": {"restore_on_startup": 4, "startup_urls": ["about:blank"]}}
        )
        service = Service(
            find_program("chromedriver"),
            service_args=["--log-level=WARNING"],
            log_path=str(LOGS / "chromedriver.log"),
            env={**os.environ, "HOME": home},
        )
        self.driver: Any = webdriver.Chrome(options=options, service=service)
        self.resize(DESKTOP)

    def open(self, path: str) -> None:
        self.driver.get(self.url + path)

    def go(self, path: str) -> None:
        """To another page as a link would, which is much cheaper than `open`. Waits until it has loaded."""
        wait_for(lambda: self.text("main"))
        old = self.evaluate("document.querySelector('main')")
        self.evaluate("history.pushState(null, '', arguments[0]), dispatchEvent(new Event('popstate'))", path)
        loaded = "document.querySelector('main[aria-busy=false]')"
        wait_for(lambda: self.evaluate(loaded) not in (None, old), f"{path} to load")

    @property
    def path(self) -> str:
        return str(self.driver.current_url).removeprefix(self.url)

    def evaluate(self, expression: str, *arguments: object) -> Any:
        return self.driver.execute_script(f"return {expression}", *arguments)

    def resize(self, size: tuple[int, int]) -> None:
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme: str) -> None:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    # Reading

    def text(self, selector: str = "body") -> str:
        """Of everything that matches. A selector that is just words names a card."""
        if selector[0].isupper():
            selector = f"section[aria-label={json.dumps(selector)}]"
        found = "[...document.querySelectorAll(arguments[0])]"
        return "\n".join(
            self.evaluate(f"{found}.map((each) => each.innerText ?? each.textContent)", selector)
        )

    def wait_for_text(self, *wanted: str, within: str = "body") -> None:
        def shows_all() -> bool:
            text = " ".join(self.text(within).split())
            assert all(words in text for words in wanted), text or self.text()
            return True

        wait_for(shows_all, f"the page to show {wanted}")

    def errors(self) -> list[str]:
        """What has reached the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self) -> list[str]:
        """The addresses that pages have asked for since the last call."""
        messages = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        sent = (each["params"] for each in messages if each["method"] == "Network.requestWillBeSent")
        return [each["request"]["url"] for each in sent if each["documentURL"].startswith(self.url)]

    # Acting

    def _use(self, selector: str, name: str, action: Callable[[Any], object]) -> None:
        def attempt() -> bool:
            element = self.driver.execute_script(FIND, selector, name)
            assert element, self.text()
            try:
                action(element)
            except (exceptions.StaleElementReferenceException, exceptions.ElementClickInterceptedException):
                return False  # A live page moved it.
            return True

        wait_for(attempt, f'"{name}" to be there')

    def click(self, name: str) -> None:
        self._use("a, button, summary, input[type=checkbox]", name, lambda element: element.click())

    def fill(self, name: str, text: str) -> None:
        """Pastes over what the field holds."""

        def paste(element: Any) -> None:
            self.evaluate("arguments[0].focus(), arguments[0].select()", element)
            self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

        self._use("input, textarea", name, paste)

    def press(self, *keys: str) -> None:
        """Each is text, or a name among selenium's Keys, such as TAB."""
        for key in keys:
            self.driver.switch_to.active_element.send_keys(getattr(webdriver.Keys, key, key))

    def confirm(self, name: str) -> None:
        """Presses that button of the dialog, and waits for it to close."""
        self.click(name)
        wait_for(lambda: self.text("dialog") == "" or None, f"the dialog to close after {name}")
