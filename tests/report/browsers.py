"""One way to drive a local page in Chromium and in Firefox. Neither browser is let out to the network.

Playwright drives only its own build of Firefox, so the installed one is spoken to in WebDriver BiDi.
"""

import json
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

DESKTOP, PHONE, HEIGHT = 1280, 375, 900
PATIENCE = 120
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.folderList": 2,
    "browser.newtabpage.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
    # A machine without a screen reports no mouse. 6 is a fine pointer that can hover.
    "ui.primaryPointerCapabilities": 6,
    "ui.allPointerCapabilities": 6,
}


def wait_until(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return found


class ChromiumTab:
    """`problems` are the page's errors, and anything else that it asked for."""

    def __init__(self, browser, path, downloads, touch=False):
        viewport = {"width": PHONE if touch else DESKTOP, "height": HEIGHT}
        self.page = page = browser.new_page(viewport=viewport, has_touch=touch, is_mobile=touch)
        self.problems, self.downloads = [], downloads
        page.set_default_timeout(1000 * PATIENCE)
        page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        page.on("pageerror", self.problems.append)
        page.route(
            lambda url: url != path.as_uri(), lambda route: (self.problems.append(route.request.url), route.abort())
        )
        page.goto(path.as_uri())

    def run(self, function, *arguments):
        return self.page.evaluate(f"(arguments_) => ({function})(...arguments_)", list(arguments))

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        if end != start:
            self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def saved_by(self, act):
        with self.page.expect_download() as download:
            act()
        download.value.save_as(path := self.downloads / download.value.suggested_filename)
        return path


class FirefoxTab:
    def __init__(self, session, path, downloads):
        self.session, self.downloads = session, downloads
        self.context = session.send("browsingContext.create", type="window")["context"]
        self.resize(DESKTOP)
        session.send("browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete")

    @property
    def problems(self):
        own = [entry for entry in self.session.log if entry["source"].get("context") == self.context]
        return [entry["text"] for entry in own if entry["level"] == "error"]

    def run(self, function, *arguments):
        expression = f"(async () => JSON.stringify((await ({function})(...{json.dumps(arguments)})) ?? null))()"
        done = self.session.send(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return json.loads(done["result"]["value"])

    def resize(self, width):
        viewport = {"width": width, "height": HEIGHT}
        self.session.send("browsingContext.setViewport", context=self.context, viewport=viewport)

    def drag(self, start, end):
        there, away = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, end))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        steps = [there, {"type": "pause", "duration": 100}, down, *[away | {"duration": 100}] * (end != start), up]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.session.send("input.performActions", context=self.context, actions=[mouse])

    def saved_by(self, act):
        before = set(self.downloads.iterdir())
        act()
        # The file is empty until its .part takes its place.
        return wait_until(
            lambda: [
                new for new in set(self.downloads.iterdir()) - before if new.suffix != ".part" and new.stat().st_size
            ]
        )[0]


class _BidiSession:
    def __init__(self, socket):
        self.socket, self.log, self.sent = socket, [], 0
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **parameters):
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": parameters}))
        while (reply := json.loads(self.socket.recv(PATIENCE)))["type"] == "event":
            self.log.append(reply["params"])
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def chromium(program, folder):
    """Gives a function that opens a file in a new tab."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield lambda path, **options: ChromiumTab(browser, path, folder, **options)
        browser.close()


@contextmanager
def firefox(program, folder):
    profile, downloads = folder / "profile", folder / "downloads"
    profile.mkdir()
    downloads.mkdir()
    preferences = FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            server = json.loads(wait_until(lambda: announced.exists() and announced.read_text()))
            address = f"ws://{server['ws_host']}:{server['ws_port']}/session"
            with connect(address, proxy=None, max_size=None, ping_interval=None, open_timeout=PATIENCE) as socket:
                session = _BidiSession(socket)
                yield lambda path: FirefoxTab(session, path, downloads)
        finally:
            process.terminate()
