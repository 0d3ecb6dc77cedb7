import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import PATIENCE, program

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")  # while it lasts, no other event loop can run on this thread
def browser():
    path = program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if that logs an error, opens a dialog, or asks for anything outside `home`."""
    contexts, faults = [], []

    def open_(home, fragment="", allowed=None, **options):
        def note_message(message):
            if message.type in ("error", "warning") and not (allowed and allowed in message.text):
                faults.append(message.text)

        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", note_message)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        page.goto(home + fragment)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert faults == []
