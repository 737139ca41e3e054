"""Chromium and Firefox, driven as a person drives them: by keys, a mouse or a finger."""

import os
import shutil
import time

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

LAPTOP, TABLET = (1366, 650), (820, 1100)
_CHROMIUM = ["--headless", "--disable-gpu", "--disable-quic", "--disable-component-update"]


class Geckodriver(webdriver.FirefoxService):
    def send_remote_shutdown_command(self):
        """It has no such command, and Selenium would leave the refusal's socket open."""


def start(name, downloads):
    """Skips the test if the browser or its driver is missing."""
    names = ("chromium", "chromedriver") if name == "chromium" else ("firefox-esr", "geckodriver")
    program, driver = map(shutil.which, names)
    if not (program and driver):
        pytest.skip(f"needs {' and '.join(names)}")
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program
        options.arguments.extend(_CHROMIUM + ["--no-sandbox"] * (os.geteuid() == 0))
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        return webdriver.Chrome(options, webdriver.ChromeService(driver))
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.preferences.update(
        {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    )
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, Geckodriver(driver))


def eventually(check, describe=str, seconds=120):
    """Waits for `check()` to give something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return result


class Tab:
    """Elements are named by CSS selectors."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script

    def resize(self, size):
        frame = self.run("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(size[0] + frame[0], size[1] + frame[1])

    def open(self, url):
        self.driver.get(url)
        self.run("window.faults = []; onerror = onunhandledrejection = e => faults.push(`${e}`)")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        """A JavaScript expression of `e`, for each element that matches."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.run(script, selector) or []  # Firefox gives None as it leaves a page.

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def wait_for(self, selector, words=""):
        shown = "e.checkVisibility() ? e.textContent : null"
        eventually(
            lambda: any(words in t for t in self.each(selector, shown) if t is not None),
            lambda: self.find("body").text,
        )

    def press(self, *keys):
        """Each is some keys in turn, or a modifier and a key."""
        actions = ActionChains(self.driver)
        for key in keys:
            if isinstance(key, tuple):
                actions.key_down(key[0]).send_keys(key[1]).key_up(key[0])
            else:
                actions.send_keys(key)
        actions.perform()

    def tab_to(self, selector):
        eventually(lambda: any(self.each(selector, "e.matches(':focus')")) or self.press(Keys.TAB))

    def touch(self, selector, *across, kind="touch"):
        """Taps an element, or drags over it, at those shares of its width."""
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[0]
        first, *rest = [
            (round(box["x"] + share * box["width"]), round(box["y"] + box["height"] / 2))
            for share in across or [0.5]
        ]
        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        actions.pointer_action.move_to_location(*first).pointer_down()
        for place in rest:
            actions.pointer_action.move_to_location(*place)
        actions.pointer_action.pointer_up()
        actions.perform()

    def click(self, selector, *across):
        self.touch(selector, *across, kind="mouse")

    def video_time(self):
        """Once there is a picture, and it has stopped seeking."""
        eventually(lambda: any(self.each("#video", "e.readyState > 1 && !e.seeking")))
        return round(self.each("#video", "e.currentTime")[0], 1)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def any_browser(request, tmp_path_factory):
    with start(request.param, downloads := tmp_path_factory.mktemp("downloads")) as driver:
        yield Tab(driver, downloads)


@pytest.fixture
def tab(any_browser):
    """A laptop's window, whose page must raise no error."""
    any_browser.resize(LAPTOP)
    yield any_browser
    assert not any_browser.run("return window.faults")
