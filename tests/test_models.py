import copy

import pytest
import torch

from diffsurf import DiffSurfTransformer, DiffSurfUpsampler
from diffsurf.geometry.partition import farthest_points
from diffsurf.models import schedule
from tests.support import seeded
from train.toy.source import WormSource

SMALL = {"num_vertices": 24, "width": 32, "num_layers": 1, "mlp_width": 32, "rank": 12}
JOINTS = {"joint_names": ["a", "b", "c"], "joint_parents": [-1, 0, 1]}


@pytest.mark.parametrize(
    "options",
    [
        JOINTS,
        {**JOINTS, "num_patches": 4, "num_joint_tokens": 2, "timestep_tokens": False},
        {**JOINTS, "num_patches": 4, "gaussian_first": True, "has_up": True, "body_size": 2},
        {"channels": 6, "num_patches": 4, "gaussian_first": True, "class_names": ["x", "y"]},
    ],
)
def test_each_configuration_predicts_velocities_that_can_be_trained(options):
    model = DiffSurfTransformer(**SMALL, **options)
    sample, count = torch.randn(2, 24, model.config.channels), len(model.config.joint_names)
    labels = torch.tensor([0, 1]) if model.config.class_names else None
    output = model(sample, torch.tensor([100, 900]), torch.randn(2, count, 3), 500, labels)
    assert (output.sample.shape, output.joints.shape) == (sample.shape, (2, count, 3))
    (output.sample - 1).square().sum().backward()
    assert model.network.projections[0].output.grad.abs().sum() > 0


def test_velocity_is_diffusers_own(human):
    clean, noise, timestep = torch.randn(4, 3), torch.randn(4, 3), 600
    sigma = float(schedule.noise_levels(human.transformer.config.noise_knots)[timestep])
    kept = human.scheduler.alphas_cumprod[timestep]
    velocity = kept.sqrt() * noise - (1 - kept).sqrt() * clean
    torch.testing.assert_close(schedule.to_velocity(clean + sigma * noise, clean, sigma), velocity, atol=1e-3, rtol=0)
    torch.testing.assert_close(schedule.to_clean(clean + sigma * noise, velocity, sigma), clean, atol=1e-3, rtol=0)


def test_joints_have_a_timestep_of_their_own(human):
    transformer, noise = human.transformer, torch.randn(4, 432, 3, generator=seeded())
    joints = 0.05 * torch.randn(1, 1, 3, generator=seeded()).expand(4, 35, 3)
    with torch.no_grad():
        free, vague, sharp = (transformer(noise, 900, *given).sample for given in ((), (joints, 999), (joints, 0)))
    assert (sharp - free).abs().mean() > 3 * (vague - free).abs().mean()


def test_casting_a_model_leaves_its_geometry_exact(human):
    cast = copy.deepcopy(human.transformer).bfloat16()
    assert cast.network.dtype == torch.bfloat16
    assert torch.equal(cast.gaussian.basis, human.transformer.gaussian.basis)


def test_upsampler_fits_unseen_meshes_in_any_frame_and_can_be_undone():
    source = WormSource()
    meshes = source.draw(220, seeded()).vertices
    ids = farthest_points(meshes.transpose(0, 1).flatten(1), 96)
    upsampler = DiffSurfUpsampler.fit(meshes[:200], ids, source.template.faces)
    moved = meshes[200:].roll(1, dims=-1) + 50
    assert (upsampler(moved[:, ids]) - moved).norm(dim=-1).mean() < 1e-3
    torch.testing.assert_close(upsampler.downsample(upsampler(meshes[:2, ids])), meshes[:2, ids], atol=1e-4, rtol=0)
