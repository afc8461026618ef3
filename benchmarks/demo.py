"""How soon the demo answers: a drag in headless Chromium, and each endpoint. Run it on an idle machine."""

import json
import math
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from gradio_client import Client, handle_file
from PIL import Image

from benchmarks.common import header, row, seconds, seeded
from diffsurf import DiffSurfPipeline
from diffsurf.pipelines.loading import bundled_names
from tests.demo_server import Visitor, browsing, serving
from train.human.skeleton import FIVE_POINTS

_MOVES = 30
_CLIP_FRAMES = 600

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


def endpoints(url: str, folder: Path) -> None:
    person = DiffSurfPipeline.from_pretrained("human")(generator=seeded())
    joints = dict(zip(person.joint_names, person.joints[0].tolist(), strict=True))
    np.save(folder / "mesh.npy", person.vertices[0])
    (folder / "clip.json").write_text(json.dumps({name: [place] * _CLIP_FRAMES for name, place in joints.items()}))
    Image.fromarray(skimage.data.camera()).save(folder / "photo.png")
    calls: list[tuple[str, str, dict[str, Any]]] = [
        ("pose", "5 pins", {"pins": {name: joints[name] for name in FIVE_POINTS}}),
        *(("generate", f"8 of {model}", {"model": model}) for model in bundled_names()),
        ("vary_body", "8 bodies", {}),
        ("morph", "12 frames", {}),
        ("fit", "a mesh to refine", {"mesh": handle_file(folder / "mesh.npy")}),
        ("animate", f"{_CLIP_FRAMES} frames", {"motion_file": handle_file(folder / "clip.json")}),
        ("recover", "512 x 512 pixels", {"photo_file": handle_file(folder / "photo.png")}),
    ]
    client = Client(url, verbose=False, download_files=folder / "downloads", analytics_enabled=False)
    header("endpoint", "job", "with its files fetched")
    for name, job, arguments in calls:
        row(f"/{name}", job, f"{seconds(partial(client.predict, **arguments, api_name=f'/{name}'), 3):.2f} s")
    client.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        drags(server.url)
        endpoints(server.url, Path(folder))


if __name__ == "__main__":
    main()
