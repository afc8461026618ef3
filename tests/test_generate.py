import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler, EulerDiscreteScheduler, UniPCMultistepScheduler

from benchmarks.human import crossings
from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline, InputError
from diffsurf.pipelines.loading import BUNDLED
from tests.support import asymmetry, distance, limb_lengths, named, seeded


def test_samples_are_varied_symmetric_people_standing_on_the_floor(people):
    assert people.vertices.shape[1] >= 10_000
    np.testing.assert_allclose(people.vertices[..., 1].min(1), 0, atol=1e-6)
    heights = {name: track[:, 1] for name, track in named(people.joints, people.joint_names).items()}
    assert (heights["head"] > heights["pelvis"]).mean() > 0.9
    assert np.median(np.minimum(heights["left_ankle"], heights["right_ankle"])) < 0.12
    assert asymmetry(people.joints) < 0.015
    assert limb_lengths(people.joints).std(0).min() > 0.012
    assert people.joints.std(0).mean() > 0.08
    assert all(mesh.is_watertight and 0.03 < mesh.volume < 0.2 for mesh in people.meshes[:4])


def test_the_same_seed_or_latents_give_the_same_meshes(human, people):
    np.testing.assert_array_equal(human(48, generator=seeded()).vertices, people.vertices)
    np.testing.assert_array_equal(human(latents=people.latents).vertices, people.vertices)
    assert distance(human(48, generator=seeded(1)).vertices, people.vertices) > 0.1


@pytest.mark.parametrize("scheduler", [DDIMScheduler, DDPMScheduler, EulerDiscreteScheduler, UniPCMultistepScheduler])
def test_other_schedulers_can_be_swapped_in(human, people, scheduler):
    swapped = DiffSurfPipeline.from_pipe(human, scheduler=scheduler.from_config(human.scheduler.config))
    result = swapped(latents=people.latents[:8], num_inference_steps=30, generator=seeded())
    assert asymmetry(result.joints) < 0.02
    assert 0.4 < limb_lengths(result.joints)[:, 2:4].mean() / 0.9 < 0.52
    if scheduler is not DDPMScheduler:  # the others follow the same flow
        assert distance(result.vertices, people.vertices[:8]) < 0.06


def test_a_body_keeps_its_limbs_through_new_poses(human, people):
    again = human(body=people.body, generator=seeded(1))
    assert distance(again.joints, people.joints) > 0.1
    assert np.abs(limb_lengths(again.joints) / limb_lengths(people.joints) - 1).mean() < 0.015


@pytest.mark.parametrize("height", [1.55, 1.95])
def test_height_is_met(human, height):
    character = human.to_character(human(height=height, generator=seeded()))
    assert np.ptp(character.rest.vertices[0, :, 1]) == pytest.approx(height, abs=0.015)


def test_a_rigged_body_reproduces_the_sample(human, people):
    errors = [distance(human.to_character(people, index).vertices()[0], people.vertices[index]) for index in range(6)]
    assert np.mean(errors) < 0.008


def test_the_mirrored_pipeline_gives_mirror_images_that_face_outward(human, people):
    mirrored = human.mirrored()(latents=people.latents * [-1, 1, 1])
    assert distance(mirrored.vertices * [-1, 1, 1], people.vertices) < 1e-4
    assert mirrored.meshes[0].volume > 0


def test_a_saved_pipeline_loads_as_any_task_and_in_any_precision(human, people, tmp_path):
    human.save_pretrained(tmp_path)
    np.testing.assert_array_equal(
        DiffSurfPipeline.from_pretrained(tmp_path)(latents=people.latents).vertices, people.vertices
    )
    for dtype in (torch.float32, torch.bfloat16):
        loaded = DiffSurfPipeline.from_pipe(DiffSurfPosePipeline.from_pretrained(tmp_path, dtype=dtype))
        assert loaded.transformer.network.dtype == dtype
        assert distance(loaded(latents=people.latents[:4]).vertices, people.vertices[:4]) < 0.004


def test_damaged_newer_and_unknown_models_are_named(tmp_path):
    folder = shutil.copytree(BUNDLED / "human", tmp_path / "model")
    weights = next(folder.glob("transformer/*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:100_000])
    with pytest.raises(InputError, match=r"transformer.*safetensors is truncated"):
        DiffSurfPipeline.from_pretrained(folder)
    index = folder / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade diffsurf"):
        DiffSurfPipeline.from_pretrained(folder)
    with pytest.raises(InputError, match=r"no model 'humans'.*human"):
        DiffSurfPipeline.from_pretrained("humans")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 10**9}, "batch_size"),
        ({"num_inference_steps": 0}, "num_inference_steps"),
        ({"latents": np.zeros((2, 5, 3))}, "latents must have shape"),
        ({"latents": np.zeros((2, 432, 3)), "batch_size": 3}, "2 rows"),
        ({"height": 175}, "height in metres"),
        ({"class_label": "chair"}, "no labels"),
        ({"body": np.zeros(7)}, "body must have shape"),
    ],
)
def test_bad_arguments_are_named(human, arguments, message):
    with pytest.raises(InputError, match=message):
        human(**arguments)


def test_samples_are_nudged_out_of_themselves(human, people):
    plain = DiffSurfPipeline.from_pipe(human, rig=None)(latents=people.latents)  # only a rig tells what lies apart
    assert crossings(human, people.vertices).sum() < 0.8 * crossings(human, plain.vertices).sum()
    assert distance(people.vertices, plain.vertices) < 0.02
