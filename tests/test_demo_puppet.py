from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from diffsurf import InputError
from diffsurf.pipelines.puppet import Puppet
from tests.support import limb_lengths
from train.human.skeleton import FIVE_POINTS


@pytest.fixture(scope="module")
def puppet(human, people):
    return Puppet(human, people.body[0])


@pytest.fixture
def pins(puppet):
    return {name: puppet.at_rest(name) for name in FIVE_POINTS}


@pytest.mark.parametrize("name", FIVE_POINTS)
@pytest.mark.parametrize("pull", [(0.1, -0.1, 0.1), (3, 1, 0), (0, 4, 1), (-1, -3, 0)])
def test_a_drag_of_any_length_keeps_the_body_and_the_other_pins(human, puppet, pins, name, pull):
    pins[name] = puppet.within_reach(pins | {name: pins[name] + pull}, name)
    result = puppet(pins)
    rest = np.array([puppet.at_rest(joint) for joint in human.joint_names])
    assert max(result.misses.values()) < 0.02
    np.testing.assert_allclose(limb_lengths(result.joints[0]), limb_lengths(rest), rtol=0.04)
    assert pins[name][1] > 0.05


def test_a_place_within_reach_is_left_alone(puppet, pins):
    pins["left_wrist"] = pins["head"] + (0.3, 0.1, 0.2)
    np.testing.assert_allclose(puppet.within_reach(pins, "left_wrist"), pins["left_wrist"], atol=1e-6)


def test_a_wrist_swings_about_a_pinned_elbow(puppet, pins):
    elbow = puppet.at_rest("left_elbow")
    wrist = puppet.within_reach(pins | {"left_elbow": elbow, "left_wrist": elbow + np.array([0, 0, 0.1])}, "left_wrist")
    assert wrist - elbow == pytest.approx([0, 0, np.linalg.norm(pins["left_wrist"] - elbow)], abs=1e-5)


def test_a_vertex_can_be_pinned_and_the_order_of_pins_does_not_matter(puppet, pins):
    pins["head"] = pins["head"] - (0, 0.04, 0)
    free = puppet(pins)
    belly = int(np.linalg.norm(free.vertices[0] - free.joints[0, 1] - (0, 0, 0.1), axis=1).argmin())
    pins[belly] = free.vertices[0, belly] + (0.06, 0, 0)
    result = puppet(pins)
    assert result.misses[belly] < 0.01
    np.testing.assert_array_equal(puppet(dict(reversed(pins.items()))).vertices, result.vertices)


def test_threads_can_share_a_puppet(puppet, pins):
    poses = [pins | {"left_wrist": pins["head"] + (0.3, -0.05 * step, 0.2)} for step in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for pose, result in zip(poses, pool.map(puppet, poses), strict=True):
            np.testing.assert_array_equal(result.vertices, puppet(pose).vertices)


def test_bad_pins_are_refused(puppet, pins):
    with pytest.raises(InputError, match="at least 3 joints"):
        puppet({"head": pins["head"]})
    with pytest.raises(InputError, match="one point"):
        puppet(pins | {"head": np.zeros((2, 3))})
    with pytest.raises(InputError, match="no vertex 99999"):
        puppet.within_reach(pins | {99999: (0, 1, 0)}, "head")
    with pytest.raises(InputError, match="not among the pins"):
        puppet.within_reach(pins, "nose")
