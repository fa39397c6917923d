"""Debian's Chromium, driven by Playwright."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

from tests.service.servers import PATIENCE_SECONDS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextlib.contextmanager
def launched():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, *SOFTWARE_WEBGL, "--no-first-run"])


def new_page(browser, **options):
    page = browser.new_page(**{"viewport": {"width": 1000, "height": 560}} | options)
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    return page


@contextlib.contextmanager
def opened(browser, *sites, **options):
    """A page that must end with no script error, no problem on show, and no request beyond the sites."""
    page = new_page(browser, reduced_motion="reduce", **options)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((*sites, "data:", "blob:")) or faults.append(request.url))
    try:
        yield page
        faults += filter(None, page.locator("#problem").all_text_contents())
        assert not faults, faults
    finally:
        page.close()


def on_map(page, expression):
    """Evaluate JavaScript in which `map` is the page's MapLibre map."""
    return page.evaluate(f"async () => {{ const {{map}} = await import('./static/map.js'); return {expression} }}")


def settled(page):
    """Wait until a collection is drawn, with its ground, its zones and every tile in view."""
    loaded = """async () => {
        const { known, view } = await import("./static/state.js");
        const isShown = () => known.summary?.id === view.collection && known.summary.run === view.run;
        while (!(isShown() && known.ground && known.zones)) await new Promise((done) => setTimeout(done, 20));
    }"""
    page.locator("#classes label").first.wait_for()
    page.evaluate(loaded)
    on_map(page, "new Promise(done => { map.once('idle', () => done()); map.triggerRepaint() })")


def drawn(page, layer):
    """The properties of the features on the screen."""
    return on_map(page, f"map.queryRenderedFeatures({{layers: ['{layer}']}}).map(f => f.properties)")


def click_at(page, lon, lat):
    x, y = on_map(page, f"(({{x, y}}) => [x, y])(map.project([{lon}, {lat}]))")
    page.locator("#map canvas").click(position={"x": x, "y": y})
