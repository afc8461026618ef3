"""Every tab of the demo, in headless Chromium."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from diffsurf.formats import read_vertices, write_character
from diffsurf.pipelines.loading import bundled_names
from tests.demo_server import CHROMIUM, Visitor, browsing, serving
from tests.support import distance, limb_lengths

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH, and CHROMIUM is not set")

MARKUP = "<b/id=injected>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("demo")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with browsing() as browser:
        yield browser


@pytest.fixture(scope="module")
def desktop(browser, server):
    return Visitor(browser, server.url, 1000, 620)


@pytest.fixture
def visitor(desktop, server):
    yield desktop
    assert desktop.errors == []
    assert [url for url in desktop.requests if not url.startswith((server.url, "data:", "blob:"))] == []
    assert "OUTSIDE" not in server.log.read_text()


def clay(visitor):
    """Which pixels of the view show a mesh. The backdrop and the floor are cool, and handles are vivid."""
    pixels = np.asarray(Image.open(io.BytesIO(visitor.viewer.locator("canvas").screenshot())), int)
    warmth = pixels[..., 0] - pixels[..., 2]
    return (warmth > 12) & (warmth < 70)


def assert_well_framed(visitor):
    mesh = clay(visitor)
    assert mesh.mean() > 0.01
    assert max(np.ptp(np.flatnonzero(each)) / len(each) for each in (mesh.any(0), mesh.any(1))) > 0.45
    assert not (mesh[[0, -1]].any() or mesh[:, [0, -1]].any())


def download(visitor):
    with visitor.page.expect_download() as event:
        visitor.tab.get_by_text("Download", exact=True).click()
    path = event.value.path()
    return path.rename(path.with_name(f"{path.name}-{event.value.suggested_filename}"))


def choose(visitor, label, option):
    visitor.tab.get_by_label(label, exact=True).click()
    visitor.page.get_by_role("option", name=option, exact=True).click()


def drag(visitor, handle, right, down):
    (x, y), mouse = visitor.place_of(handle), visitor.page.mouse
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + right, y + down, steps=3)
    visitor.wait_until_drawn()
    held = visitor.place_of(handle)
    mouse.up()
    assert held == pytest.approx((x + right, y + down), abs=3)


def test_the_first_screen_shows_a_body(visitor):
    expect(visitor.viewer).to_be_in_viewport(ratio=1)
    assert_well_framed(visitor)


def test_dragging_poses_one_body_and_the_download_follows(visitor):
    visitor.open("Pose")
    choose(visitor, "Format", "NPZ")
    before, picture = np.load(download(visitor)), clay(visitor)
    drag(visitor, "right wrist", -30, -90)
    drag(visitor, "left ankle", 35, -35)
    drag(visitor, "head", -8, 15)
    after = np.load(download(visitor))

    moves = dict(zip(after["joint_names"], after["joints"][0] - before["joints"][0], strict=True))
    assert moves["right_wrist"][1] > 0.3
    assert moves["left_ankle"][1] > 0.1
    assert moves["head"][1] < -0.05
    assert distance(moves["right_ankle"], 0) < 0.005
    np.testing.assert_allclose(limb_lengths(after["joints"]), limb_lengths(before["joints"]), rtol=0.03)
    assert (clay(visitor) ^ picture).sum() > 0.3 * picture.sum()


def test_control_points_are_added_moved_and_let_go(visitor):
    visitor.open("Pose")
    visitor.press("Wave")
    visitor.page.mouse.dblclick(*np.average([visitor.place_of("head"), visitor.place_of("pelvis")], 0, [2, 3]))
    point = visitor.viewer.locator(".handle[title^=vertex]")
    name = point.get_attribute("title")
    drag(visitor, name, 10, 0)
    point.dblclick()
    expect(point).to_have_count(0)

    knee = visitor.handle("left knee")
    expect(knee).to_have_attribute("aria-pressed", "false")
    knee.press("ArrowRight")
    expect(knee).to_have_attribute("aria-pressed", "true")


def test_a_pose_survives_a_visit_to_another_tab(visitor):
    visitor.open("Pose")
    visitor.press("Wave")
    drag(visitor, "right wrist", -20, -40)
    place = visitor.place_of("right wrist")
    visitor.open("Generate")
    visitor.open("Pose")
    assert visitor.place_of("right wrist") == pytest.approx(place, abs=1)


def test_a_phone_fits_the_page_and_drags_by_touch(browser, server):
    phone = Visitor(browser, server.url, 390, 760, has_touch=True, is_mobile=True)
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 390
    expect(phone.viewer).to_be_in_viewport(ratio=1)
    assert_well_framed(phone)
    (x, y), screen = phone.place_of("right wrist"), phone.page.context.new_cdp_session(phone.page)
    for kind, rise in (("touchStart", 0), ("touchMove", 30), ("touchMove", 70), ("touchEnd", None)):
        points = [] if rise is None else [{"x": x - rise / 3, "y": y - rise}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    phone.wait_until_drawn()
    assert phone.place_of("right wrist") == pytest.approx((x - 70 / 3, y - 70), abs=3)
    phone.open("Photo")
    assert phone.viewer.bounding_box()["width"] > 350
    phone.page.close()


@pytest.mark.parametrize(
    ("title", "example", "meshes"),
    [
        ("Pose", "Dog", 1),
        ("Generate", "Pugs", 6),
        ("Bodies", "From a joints file", 8),
        ("Morph", "Two mesh files", 12),
        ("Refine and fit", "Control points", 1),
        ("Motion", "Walk from five trackers", 1),
        ("Photo", "Rendered kick", 1),
    ],
)
def test_each_tab_opens_on_a_mesh_and_runs_an_example(visitor, title, example, meshes):
    if title == "Photo":
        pytest.importorskip("mediapipe")
    visitor.open(title)
    assert_well_framed(visitor)
    visitor.press(example)
    assert_well_framed(visitor)
    assert len(read_vertices(download(visitor))) == meshes


def test_every_model_is_offered_with_its_own_classes(visitor):
    visitor.open("Generate")
    for model in bundled_names():
        expect(visitor.tab.get_by_role("radio", name=model)).to_be_attached()
    with visitor.expecting_a_scene():
        visitor.tab.get_by_role("radio", name="hand").check()
    earlier = len(visitor.requests)
    with visitor.expecting_a_scene():
        choose(visitor, "Class", "fist")
    visitor.press("Shuffle")
    assert sum("queue/join" in url for url in visitor.requests[earlier:]) == 2
    assert download(visitor).name.endswith(f"hand-{visitor.tab.get_by_label('Seed').input_value()}.glb")


def test_the_view_turns_and_resets(visitor):
    visitor.open("Refine and fit")
    before, mouse = clay(visitor), visitor.page.mouse
    visitor.viewer.locator("canvas").hover(position={"x": 50, "y": 50})
    mouse.down()
    visitor.viewer.locator("canvas").hover(position={"x": 200, "y": 50})
    mouse.up()
    expect(visitor.handle("Reset view")).to_be_visible()
    assert (clay(visitor) ^ before).sum() > 0.2 * before.sum()
    visitor.handle("Reset view").click()
    expect(visitor.handle("Reset view")).to_be_hidden()
    assert (clay(visitor) ^ before).sum() < 0.01 * before.sum()


def test_a_clip_plays(visitor):
    visitor.open("Motion")
    before, timeline = clay(visitor), visitor.viewer.get_by_label("Frame")
    visitor.handle("Play").click()
    expect(timeline).not_to_have_value("0")
    timeline.fill("18")
    expect(visitor.handle("Play")).to_be_visible()
    assert (clay(visitor) ^ before).sum() > 0.1 * before.sum()


def test_a_long_job_shows_progress(visitor):
    visitor.open("Morph")
    with visitor.expecting_a_scene():
        visitor.tab.get_by_label("number input for Frames").fill("48")
        visitor.tab.get_by_role("button", name="Morph", exact=True).click()
        visitor.page.wait_for_function("document.body.innerText.includes('Blending 48 frames')")


def test_a_visitors_text_stays_text(visitor, human, people, tmp_path):
    def upload(name, text):
        visitor.tab.get_by_label("Clear").click()
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        visitor.tab.locator("input[type=file]").set_input_files(file)

    visitor.open("Motion")
    (rig,) = write_character(human.to_character(people), tmp_path / "rig.bvh")
    upload("<i id=injected>.bvh", rig.read_text().replace("mixamorig", MARKUP))
    expect(visitor.viewer.get_by_role("status")).to_contain_text(MARKUP)
    upload("pose.json", json.dumps({"head": [0, 1.6, 0], "left_wrist": [0.3, 1, 0], MARKUP: [0, 1, 0]}))
    expect(visitor.page.locator(".toast-body")).to_contain_text(MARKUP)
    expect(visitor.page.locator("#injected")).to_have_count(0)
