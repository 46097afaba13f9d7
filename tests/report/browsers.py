"""Chromium and Firefox, as installed on this machine. Nothing is downloaded."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

BROWSERS = ("chromium", "firefox")


def installed(*names):
    """The path of one of some programs. Without any, a test is skipped, except in CI."""
    for path in filter(None, map(shutil.which, names)):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")


@contextmanager
def launched(name, dark=False):
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = installed("chromium", "chromium-browser", "google-chrome")
        for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--hide-scrollbars"):
            options.add_argument(flag)
        options.add_argument(f"--blink-settings=preferredColorScheme={int(not dark)}")
        start, service = webdriver.Chrome, webdriver.ChromeService(installed("chromedriver"))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = installed("firefox-esr", "firefox")
        options.add_argument("--headless")
        options.set_preference("layout.css.prefers-color-scheme.content-override", int(not dark))
        start, service = webdriver.Firefox, webdriver.FirefoxService(installed("geckodriver"))
    options.enable_bidi = True
    with start(options=options, service=service) as driver:
        yield Page(driver)


class Page:
    """A browser's one tab. `complaints` holds what its scripts logged or raised."""

    def __init__(self, driver):
        self.driver, self.complaints = driver, []
        driver.script.add_console_message_handler(self.complaints.append)
        driver.script.add_javascript_error_handler(self.complaints.append)

    def open(self, path, width=1280, height=800):
        self.driver.switch_to.default_content()
        self.resize(width, height)
        self.driver.get(path.as_uri())
        return self

    def resize(self, width, height):
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return [" ".join(element.text.split()) for element in self.all(selector)]

    def press(self, label):
        next(button for button in self.all("button") if button.text.startswith(label)).click()

    def slide(self, time):
        move = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.run(move, self.one("input"), time)
