"""How soon the demo answers: a drag in headless Chromium. Run it on an idle machine."""

import math
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import header, row
from tests.demo_server import Visitor, browsing, serving

_MOVES = 30

# From a pointer's move until the answer is drawn. Reading a pixel waits for the renderer to finish.
_STOPWATCH = """(viewer) => {
  const gl = viewer.querySelector("canvas").getContext("webgl2");
  let moved = null;
  window.delays = [];
  addEventListener("pointermove", (event) => (moved = event.buttons ? event.timeStamp : null), true);
  new MutationObserver(() => {
    if (viewer.ariaBusy === "true" || moved === null) return;
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    window.delays.push(performance.now() - moved);
    moved = null;
  }).observe(viewer, { attributeFilter: ["aria-busy"] });
}"""


def drag(visitor: Visitor, handle: str, radius: float, label: str) -> None:
    """Round a circle above the handle, or below the head."""
    page, (x, y) = visitor.page, visitor.place_of(handle)
    page.mouse.move(x, y)
    page.mouse.down()
    page.evaluate("delays.length = 0")
    for move in range(1, _MOVES + 1):
        angle = math.pi / 2 + 2 * math.pi * move / _MOVES
        page.mouse.move(x + radius * math.sin(angle), y - radius * (1 - math.cos(angle)))
        page.wait_for_function(f"delays.length >= {move}", polling=100)
    page.mouse.up()
    delays = page.evaluate("delays")
    row(label, f"{np.median(delays):.0f} ms", f"{np.quantile(delays, 0.95):.0f} ms")
    visitor.press("Wave")


def drags(url: str) -> None:
    with browsing() as browser:
        started = time.perf_counter()
        visitor = Visitor(browser, url)
        print(f"\nThe first mesh is on the screen {time.perf_counter() - started:.1f} s after opening a page.")
        visitor.viewer.evaluate(_STOPWATCH)
        header("pointer to picture, rendered in software", "median", "95th percentile")
        for handle, radius in (("right wrist", 50), ("left ankle", 35), ("head", -25)):
            drag(visitor, handle, radius, handle)
        (x, top), (_, bottom) = visitor.place_of("head"), visitor.place_of("pelvis")
        visitor.page.mouse.dblclick(x, (top + bottom) / 2)
        point = visitor.viewer.locator(".handle[title^=vertex]").get_attribute("title")
        drag(visitor, str(point), -10, "a control point on the skin")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        drags(server.url)


if __name__ == "__main__":
    main()
