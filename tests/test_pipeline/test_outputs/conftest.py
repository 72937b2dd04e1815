import shutil

import pytest

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the session: Playwright's event loop would be in the way of other tests' own.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def view(browser, tmp_path):
    """Open a report's bytes. The test fails if the page errs or asks for any other file."""
    path = tmp_path / "viewed.html"
    pages, faults = [], []

    def view(report, fragment="", phone=False):
        width, height = (390, 844) if phone else (1400, 900)
        size = {"width": width, "height": height}
        pages.append(page := browser.new_page(viewport=size, has_touch=phone, is_mobile=phone))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        path.write_bytes(report)
        page.goto(path.as_uri() + fragment)
        return page

    yield view
    for page in pages:
        page.close()
    assert not faults
