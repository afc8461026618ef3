"""The demo as a Space runs it, and a browser to visit it. The benchmark uses these too."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

DEMO = Path(__file__).parents[1] / "demo"
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE = 120_000  # milliseconds: a busy machine is slow, and that is no failure

# Runs app.py, and notes and refuses any use of the network beyond loopback.
_LAUNCHER = """
import runpy, sys

def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in ("127.0.0.1", "localhost", "::1"):
            print("OUTSIDE", host, flush=True)
            raise OSError("no network")

sys.addaudithook(watch)
runpy.run_path("app.py", run_name="__main__")
"""


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    temporary: Path
    log: Path

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE / 1000)


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    """From a copy of demo/, so that it has nothing else of the repository's."""
    space, temporary, log = folder / "the space", folder / "temporary", folder / "log"
    shutil.copytree(DEMO, space)
    temporary.mkdir()
    settings = {name: value for name, value in os.environ.items() if not name.startswith("GRADIO_")}
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", _LAUNCHER],
            cwd=space,
            env=settings | {"TMPDIR": str(temporary)},
            stdout=file,
            stderr=file,
        )
    server = Server(process, "", temporary, log)
    try:
        for _ in range(PATIENCE // 200):
            if found := re.search(r"local URL: +(\S+)\n.*To create a public link", log.read_text(), re.DOTALL):
                server.url = found[1]
                break
            try:
                process.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
        if not server.url:
            raise RuntimeError(f"The demo did not start:\n{log.read_text()}")
        yield server
    finally:
        server.stop()


@contextmanager
def browsing() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        arguments = ["--enable-unsafe-swiftshader", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)
        yield browser
        browser.close()


class Visitor:
    """One page, and what it has requested and complained of."""

    def __init__(self, browser: Browser, url: str, width: int = 1280, height: int = 800, **options: object) -> None:
        # With reduced motion clips do not play by themselves, which spares a software renderer.
        settings: dict = {"viewport": {"width": width, "height": height}, "reduced_motion": "reduce", **options}
        self.page: Page = browser.new_page(**settings)
        self.page.set_default_timeout(PATIENCE)
        self.requests: list[str] = []
        self.errors: list[str] = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.goto(url)
        self.wait_for_scene()

    @property
    def tab(self) -> Locator:
        return self.page.locator("[role=tabpanel]:visible")

    @property
    def viewer(self) -> Locator:
        return self.tab.locator(".viewer")

    def open(self, title: str) -> None:
        self.page.get_by_role("tab", name=title).click()
        expect(self.page.get_by_role("tab", name=title)).to_have_attribute("aria-selected", "true")
        self.wait_for_scene()

    def wait_for_scene(self, other_than: str | None = None) -> None:
        expect(self.viewer).to_have_attribute("data-scene", re.compile(f"^(?!{re.escape(other_than or '?')}$)"))
        self.wait_until_drawn()

    def wait_until_drawn(self) -> None:
        expect(self.viewer).to_have_attribute("aria-busy", "false")

    @contextmanager
    def expecting_a_scene(self) -> Iterator[None]:
        before = self.viewer.get_attribute("data-scene")
        yield
        self.wait_for_scene(other_than=before)

    def press(self, button: str) -> None:
        """A button that runs the job."""
        with self.expecting_a_scene():
            self.tab.get_by_role("button", name=button, exact=True).click()

    def handle(self, name: str) -> Locator:
        return self.viewer.get_by_role("button", name=name, exact=True)

    def place_of(self, handle: str) -> tuple[float, float]:
        box = self.handle(handle).bounding_box()
        assert box is not None
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
