import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline, InputError
from diffsurf.training import loop
from diffsurf.training.checkpoint import RunFolder
from tests.support import asymmetry, distance, seeded
from train.human.motion import TEST_SUBJECTS, read_clips, split_of
from train.human.recipe import PAPER_ARCHITECTURE
from train.human.source import HumanSource
from train.recipes import RECIPES, build_sources

TOY = replace(RECIPES["toy"][1], minutes=None, batch_size=64, fit_examples=1000)


def run(recipe):
    loop.train(recipe, *build_sources(recipe))
    return DiffSurfPipeline.from_pretrained(recipe.output / "pipeline")


def length_error(pipeline):
    """A worm's four bones are equally long."""
    lengths = np.linalg.norm(np.diff(pipeline(64, generator=seeded()).joints, axis=1), axis=-1)
    return (lengths.std(1) / lengths.mean(1)).mean()


def test_training_improves_on_the_gaussian_and_saves_a_pipeline_that_poses(tmp_path):
    pipeline = run(replace(TOY, output=tmp_path, steps=200))
    assert length_error(pipeline) < 0.5 * length_error(DiffSurfPipeline.from_pretrained(tmp_path / "start"))
    assert list(tmp_path.glob("samples-*.png"))
    joints = build_sources(TOY)[1].draw(8, seeded()).attributes.joints
    posed = DiffSurfPosePipeline.from_pipe(pipeline)(dict(zip(pipeline.joint_names, joints.unbind(1), strict=True)))
    assert distance(posed.joints, joints.numpy()) < 0.01


def test_a_free_denoiser_takes_over_free_samples_until_the_transformer_trains_again(tmp_path):
    start = run(replace(TOY, output=tmp_path / "a", steps=1))
    free = replace(TOY, output=tmp_path / "b", base=str(tmp_path / "a" / "pipeline"), component="free_denoiser")
    assert length_error(run(replace(free, steps=60, batch_size=256))) < 0.5 * length_error(start)
    tuned = replace(TOY, output=tmp_path / "c", base=str(tmp_path / "b" / "pipeline"), steps=1)
    assert run(tuned).free_denoiser is None


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    recipe = replace(TOY, steps=4, checkpoint_minutes=0)
    whole = run(replace(recipe, output=tmp_path / "whole"))
    save = RunFolder.save_checkpoint

    def die_at_step_three(self, state):
        if state["progress"]["step"] == 3:
            raise KeyboardInterrupt
        save(self, state)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "save_checkpoint", die_at_step_three)
        run(replace(recipe, output=tmp_path / "broken"))
    resumed = run(replace(recipe, output=tmp_path / "broken"))
    torch.testing.assert_close(resumed.transformer.state_dict(), whole.transformer.state_dict())
    with pytest.raises(InputError, match="another architecture"):
        run(replace(recipe, output=tmp_path / "broken", architecture=replace(recipe.architecture, width=64)))


def test_the_papers_network_trains(tmp_path):
    architecture = replace(PAPER_ARCHITECTURE, num_vertices=24, width=32, num_layers=2, mlp_width=64, rank=16)

    def validation_loss(steps):
        output = tmp_path / str(steps)
        run(replace(TOY, output=output, architecture=architecture, steps=steps, muon=False))
        return json.loads((output / "figures.jsonl").read_text().splitlines()[-1])["validation_loss"]

    assert validation_loss(150) < 0.6 * validation_loss(1)


def test_a_finished_run_gives_the_same_pipeline_when_run_again(tmp_path):
    first, again = (run(replace(TOY, output=tmp_path, steps=2))(generator=seeded()) for _ in range(2))
    np.testing.assert_array_equal(first.vertices, again.vertices)


def test_two_processes_share_a_run(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    script = [Path(__file__).parents[1] / "train" / "train.py", "--steps=5", f"--output={tmp_path}"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, *launcher, *script], env=environment, check=True, timeout=300)
    cost = json.loads((tmp_path / "pipeline" / "transformer" / "training.json").read_text())["cost"]
    assert (cost["processes"], cost["examples"]) == (2, 5 * 2 * 128)


def test_test_subjects_stay_out_of_training_under_all_their_numbers():
    assert {split_of(subject) for subject in (*TEST_SUBJECTS, 141)} == {"test"}


def test_the_human_builder_takes_a_folder_of_cmu_bvh_files(shared_data, tmp_path, human):
    for name in ("02_01.bvh", "07_04.bvh", "12_01.bvh"):
        shutil.copy(shared_data / "bvh" / name, tmp_path)
    assert [clip.subject for clip in read_clips(tmp_path, "train")] == [7, 12]
    vertices, (joints, up, _), _ = HumanSource(tmp_path, "train").draw(32, seeded())
    assert asymmetry(joints.numpy()) < 1e-4
    assert up[:, 0, 1].min() > 0.9
    assert distance(human.upsampler(vertices[:, human.upsampler.coarse_ids.long()]).numpy(), vertices.numpy()) < 0.0015
