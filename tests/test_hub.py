"""Saving, pushing and loading, with the real client and a mock Hub."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DiffusionPipeline
from huggingface_hub import constants

import diffsurf
from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline, InputError
from diffsurf.bundled import BUNDLED, ENTRIES
from diffsurf.cli import main
from tests.support import seeded

REPO = "your-name/hand"
TASKS = {
    entry.stem: f"DiffSurf{entry.stem.title()}Pipeline".replace("Unconditional", "") for entry in ENTRIES.glob("*.py")
}

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def hand():
    return DiffSurfPipeline.from_pretrained("hand")


@pytest.fixture
def folder():
    return shutil.copytree(BUNDLED / "hand", Path("model"))


def sample(pipeline):
    return DiffSurfPipeline.from_pipe(pipeline)(generator=seeded(), num_inference_steps=2).vertices


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


@pytest.mark.parametrize("name", [name for name in diffsurf.__all__ if name.endswith("Pipeline")])
def test_every_pipeline_comes_back_from_the_hub_unchanged(name, hand):
    task = getattr(diffsurf, name)
    model = hand if "bodies" in task.takes else diffsurf.DiffSurfPipeline.from_pretrained("objects")
    task.from_pipe(model).push_to_hub(REPO)
    loaded = task.from_pretrained(REPO)
    assert type(loaded) is task
    np.testing.assert_array_equal(sample(loaded), sample(model))


def test_nothing_saved_or_pushed_tells_where_it_came_from(hub, folder, tmp_path):
    edit(folder / "rig" / "config.json", _name_or_path=str(tmp_path))
    (folder / "notes.json").write_text(json.dumps({"home": str(tmp_path)}))
    (folder / "transformer" / "checkpoint.pt").write_text(str(tmp_path))
    main(["publish", str(folder.resolve()), REPO])
    DiffSurfPipeline.from_pretrained(folder.resolve()).save_pretrained("copy", push_to_hub=True, repo_id=f"{REPO}-2")
    for files in (hub[REPO].files(), hub[f"{REPO}-2"].files(), contents(Path("copy"))):
        assert files["transformer/training.json"] == (folder / "transformer" / "training.json").read_bytes()
        assert not any(tmp_path.name.encode() in data or b"_name_or_path" in data for data in files.values())
        assert {Path(name).suffix for name in files} <= {".json", ".safetensors", ".md", ".py", ""}


def test_revisions_and_the_offline_cache(hub, hand, monkeypatch):
    first = hand.push_to_hub(REPO)
    DiffSurfPipeline.from_pipe(hand, num_inference_steps=3).push_to_hub(REPO)
    DiffSurfPipeline.from_pipe(hand, num_inference_steps=4).push_to_hub(REPO, revision="quick")
    DiffSurfPipeline.from_pipe(hand, num_inference_steps=5).push_to_hub(REPO, create_pr=True)

    def steps(**options):
        sources = [(REPO, first.oid), (REPO, None), (f"{REPO}@quick", None), (REPO, "refs/pr/1")]
        loaded = [DiffSurfPipeline.from_pretrained(name, revision=revision, **options) for name, revision in sources]
        return [pipeline.config.num_inference_steps for pipeline in loaded]

    expected = [hand.config.num_inference_steps, 3, 4, 5]
    assert steps() == expected
    with pytest.raises(InputError, match="no such branch, tag or commit"):
        DiffSurfPipeline.from_pretrained(REPO, revision="absent")
    hub.requests.clear()
    assert steps(local_files_only=True) == expected
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert steps() == expected
    with pytest.raises(InputError, match="not in the cache"):
        DiffSurfPipeline.from_pretrained("your-name/other")
    with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
        hand.push_to_hub(REPO)
    assert not hub.requests


def test_a_hub_that_is_down_stops_uploads_and_not_cached_models(hub, hand):
    hand.push_to_hub(REPO)
    DiffSurfPipeline.from_pretrained(REPO)
    hub.shutdown()
    hub.server_close()
    main(f"generate --model {REPO} -n 1 -o hand.npz".split())
    assert np.load("hand.npz")["vertices"].shape == sample(hand).shape
    with pytest.raises(SystemExit, match="cannot reach the Hub"):
        main(["publish", "hand", REPO])


@pytest.mark.parametrize("task", TASKS)
def test_each_entry_loads_as_a_custom_pipeline_from_a_folder_and_the_hub(task, hand, folder):
    hand.push_to_hub(REPO)
    entry = str(ENTRIES / f"{task}.py")
    loaded = [
        DiffSurfPipeline.from_pretrained(folder, custom_pipeline=task),
        DiffSurfPipeline.from_pretrained(REPO, custom_pipeline=entry, trust_remote_code=True),
        DiffusionPipeline.from_pretrained(folder, custom_pipeline=entry, trust_remote_code=True),
        DiffusionPipeline.from_pretrained(REPO, custom_pipeline=task, trust_remote_code=True),
    ]
    assert {type(pipeline).__name__ for pipeline in loaded} == {TASKS[task]}


def test_a_repositorys_own_code_runs_only_when_named_and_trusted(hub, folder):
    code = b"from diffsurf import DiffSurfPosePipeline\nopen('ran', 'w').close()\n"
    places = ("mine.py", "None.py", "pose.py", "transformer/diffsurf.models.transformer.py")
    hub.add(REPO, contents(folder) | dict.fromkeys(places, code) | {"rig/diffusion_pytorch_model.bin": b""})
    DiffSurfPipeline.from_pretrained(REPO, trust_remote_code=True)
    DiffSurfPipeline.from_pretrained(REPO, custom_pipeline="pose")
    with pytest.raises(InputError, match="needs trust_remote_code"):
        DiffSurfPipeline.from_pretrained(REPO, custom_pipeline="mine")
    assert not any(path.endswith((".py", ".bin")) for _, path in hub.requests)
    assert not Path("ran").exists()
    loaded = DiffSurfPipeline.from_pretrained(REPO, custom_pipeline="mine", trust_remote_code=True)
    assert type(loaded) is DiffSurfPosePipeline


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("model_index.json", {"format_version": 2, "rig": ["diffsurf.new", "New"]}, "format 2.*upgrade diffsurf"),
        ("model_index.json", {"format_version": None}, "not hold a DiffSurf pipeline"),
        ("model_index.json", {"_class_name": ["mine", "Mine"]}, "not hold a DiffSurf pipeline"),
        ("model_index.json", {"rig": ["this", "DiffSurfRig"]}, "neither a model"),
        ("model_index.json", {"rig": ["diffusers", "UNet2DModel"]}, "neither a model"),
        ("model_index.json", {"rig": ["diffsurf.errors", "InputError"]}, "neither a model"),
        ("model_index.json", {"rig": []}, "neither a model"),
        ("model_index.json", {"../rig": ["diffsurf.models.rig", "DiffSurfRig"]}, "neither a model"),
        ("model_index.json", {"lifter": ["diffsurf.models.lifter", "DiffSurfLifter"]}, "config.json is missing"),
        ("model_index.json", {"transformer": [None, None]}, "cannot load"),
        ("rig/diffusion_pytorch_model.safetensors.index.json", {"weight_map": {"a": "a.json"}}, "not .safetensors"),
        ("transformer/config.json", {"quantization_config": {"quant_method": "gguf"}}, "quantizer"),
        ("transformer/config.json", {"width": 64}, "cannot load"),
        ("transformer/config.json", {"num_layers": 9}, "lacks weights"),
    ],
)
def test_a_download_that_is_not_a_plain_pipeline_is_refused(hub, folder, file, changes, message):
    edit(folder / file, **changes)
    hub.add(REPO, contents(folder))
    with pytest.raises(InputError, match=message):
        DiffSurfPipeline.from_pretrained(REPO)


def test_pickles_are_neither_written_nor_read(hub, hand, folder):
    for call in (
        lambda: hand.save_pretrained("copy", safe_serialization=False),
        lambda: hand.push_to_hub(REPO, safe_serialization=False),
        lambda: DiffSurfPipeline.from_pretrained(folder, use_safetensors=False),
    ):
        with pytest.raises(InputError, match="safetensors only"):
            call()
    assert not hub.repositories and not Path("copy").exists()
    next(folder.glob("rig/*.safetensors")).unlink()
    torch.save(hand.rig.state_dict(), folder / "rig" / "diffusion_pytorch_model.bin")
    with pytest.raises(InputError, match="pickle"):
        DiffSurfPipeline.from_pretrained(folder)


def test_another_scheduler_is_kept_and_what_was_dropped_leaves_the_repository(hub, hand):
    hub.add(REPO, {"model_index.json": b"{}", "pictures/hand.png": b"mine"})
    hand.push_to_hub(REPO)
    DiffSurfPipeline.from_pipe(hand, rig=None, scheduler=DDIMScheduler.from_config(hand.scheduler.config)).push_to_hub(
        REPO
    )
    loaded = DiffSurfPipeline.from_pretrained(REPO)
    assert (loaded.rig, type(loaded.scheduler)) == (None, DDIMScheduler)
    assert [name for name in hub[REPO].files() if name.startswith(("rig/", "pictures/"))] == ["pictures/hand.png"]


def test_saving_over_a_model_replaces_all_of_it_or_none(hand, folder, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    hand.save_pretrained(folder, max_shard_size="1MB")
    before, dog = contents(folder), DiffSurfPipeline.from_pretrained("dog")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(dog.upsampler, "save_config", fill_the_disk)
        dog.save_pretrained(folder)
    assert contents(folder) == before
    del dog.transformer.training_record
    dog.save_pretrained(folder)
    np.testing.assert_array_equal(sample(DiffSurfPipeline.from_pretrained(folder)), sample(dog))
    assert not list(folder.rglob("training.json"))
