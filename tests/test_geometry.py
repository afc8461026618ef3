import numpy as np
import pytest
import roma
import torch

from diffsurf import metrics
from diffsurf.geometry import cameras, tracks
from diffsurf.geometry.frames import Frame, most_likely_frame
from diffsurf.geometry.partition import farthest_points, patch_order
from diffsurf.geometry.rotations import rotate, shortest_arc, twist_angle
from diffsurf.geometry.skinning import bone_transforms, chain_rotations, pose_heads, skin


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def random_frames(count):
    return Frame(roma.random_rotmat(count), torch.randn(count, 3))


def test_shortest_arc_turns_source_onto_target_even_when_opposite_or_equal():
    source = torch.nn.functional.normalize(torch.randn(60, 3), dim=1)
    target = torch.cat([torch.nn.functional.normalize(torch.randn(20, 3), dim=1), -source[20:40], source[40:]])
    torch.testing.assert_close(rotate(shortest_arc(source, target), source), target, atol=1e-4, rtol=0)


def test_twist_angle_ignores_swing():
    axis, angles = torch.nn.functional.normalize(torch.randn(30, 3), dim=1), 6 * torch.rand(30) - 3
    swing = shortest_arc(axis, axis + 0.5 * torch.randn(30, 3))
    found = twist_angle(swing @ roma.rotvec_to_rotmat(axis * angles[:, None]), axis)
    torch.testing.assert_close(found, angles, atol=1e-3, rtol=0)


def test_posing_keeps_bone_lengths_and_carries_points_with_their_bone():
    parents, rest = [-1, 0, 1, 1, 3], torch.randn(8, 5, 3)
    rotations = chain_rotations(roma.random_rotmat((8, 5)), parents)
    heads = pose_heads(rotations, rest, parents)
    lengths = [(each[:, 1:] - each[:, parents[1:]]).norm(dim=-1) for each in (heads, rest)]
    torch.testing.assert_close(*lengths)
    on_parent = torch.eye(5)[[0, *parents[1:]]]
    torch.testing.assert_close(skin(rest, bone_transforms(rotations, rest, heads), on_parent), heads)


def test_most_likely_frame_undoes_any_move_and_ignores_absent_points():
    mean, frames = torch.randn(1, 7, 3), random_frames(50)
    is_point = torch.arange(7) < 6
    vectors = torch.cat([frames.apply(mean[:, :6]), frames.turn(mean[:, 6:])], dim=1)
    vectors[:, 0] = 1e3
    whitener = 30 * (torch.eye(21) + 0.1 * torch.randn(21, 21))
    whitener[:, :3] = 0
    found = most_likely_frame(vectors, is_point, mean.flatten().repeat(50, 1), whitener[None])
    for part, expected in zip(found, frames.inverse(), strict=True):
        torch.testing.assert_close(part, expected, atol=1e-3, rtol=0)


def test_coarse_points_and_patches_follow_clusters():
    clusters = torch.arange(4).repeat(10)
    points = 10 * torch.eye(4)[clusters] + 0.1 * torch.randn(40, 4)
    assert sorted(clusters[farthest_points(points, 4)].tolist()) == [0, 1, 2, 3]
    patches = clusters[patch_order(points, 4)].view(4, 10)
    assert (patches == patches[:, :1]).all()


def test_weak_perspective_camera_is_recovered_and_its_sight_planes_hold_the_points():
    points, frames = torch.randn(20, 12, 3), random_frames(20)
    pixels = 200 * frames.apply(points)[..., :2]
    camera = cameras.fit_weak_perspective(points, pixels, torch.rand(20, 12) + 0.1)
    torch.testing.assert_close(cameras.project(camera, points), pixels, atol=0.05, rtol=0)
    planes = cameras.sight_planes(camera, pixels)
    assert (rotate(planes[..., :3], points) + planes[..., 3]).abs().max() < 1e-3


def test_look_at_centres_a_subject_at_the_edge_of_the_picture():
    camera = cameras.pinhole(torch.tensor([[[800.0, 0, 400], [0, 800, 300], [0, 0, 1]]]))
    points = 0.2 * torch.randn(1, 10, 3) + torch.tensor([2.0, 1, -4])
    axes, flat = cameras.look_at(camera, cameras.project(camera, points), torch.ones(1, 10))
    turned = points @ axes
    torch.testing.assert_close(flat, turned[..., :2] / -turned[..., 2:], atol=1e-4, rtol=0)
    assert flat.mean(1).abs().max() < 0.01


def test_rigid_nearest_neighbours_see_through_moves_and_halves_expose_noise():
    real, other = torch.randn(2, 100, 6, 3) * torch.tensor([1.0, 2, 3])
    moved = random_frames(100).apply(other) + 20
    assert metrics.nearest_neighbour_accuracy(moved, real).overall == 1
    assert 0.35 < metrics.nearest_neighbour_accuracy(moved, real, rigid=True).overall < 0.65
    noise = metrics.nearest_neighbour_accuracy(30 * torch.randn(100, 100, 3), torch.randn(100, 100, 3))
    assert (noise.generated, noise.real) == (0, 1)


def swinging_bone(frames=300):
    angle = np.sin(np.arange(frames) / 30 * 4)
    return np.stack([np.zeros((frames, 3)), 0.4 * np.stack([np.sin(angle), np.cos(angle), 0 * angle], axis=1)], axis=1)


def test_noise_is_found_and_removed_but_quick_clean_motion_is_left_alone():
    clean = swinging_bone()
    noisy = clean + 0.02 * np.random.default_rng(0).standard_normal(clean.shape)
    noise = tracks.jitter(noisy, [(0, 1)])
    np.testing.assert_allclose(noise, 0.02, rtol=0.15)
    assert np.abs(tracks.denoise(noisy, noise, 30) - clean).mean() < 0.5 * np.abs(noisy - clean).mean()
    assert tracks.jitter(clean[::10], [(0, 1)]).max() < 1e-6


def test_gaps_are_measured_and_bridged_and_cuts_found():
    line = np.arange(10.0)[:, None, None] * np.full((1, 1, 3), 0.01)
    holed = line.copy()
    holed[3:6] = np.nan
    assert tracks.gap_lengths(np.isnan(holed[..., 0]))[:, 0].tolist() == [0, 0, 0, 3, 3, 3, 0, 0, 0, 0]
    np.testing.assert_allclose(tracks.interpolate(holed), line)
    line[0] += 1
    assert tracks.shots(line, 0.1) == [slice(0, 1), slice(1, 10)]
