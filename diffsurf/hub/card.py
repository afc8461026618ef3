"""The README of a model's repository: the project's card for a bundled model, else one from its training records."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import ModelCard, ModelCardData
from safetensors.torch import load_file
from yaml import YAMLError

from diffsurf.bundled import BUNDLED, MODEL_CARD, bundled_names
from diffsurf.errors import InputError
from diffsurf.formats.saved_model import component_files, read_config, read_records

Record = dict[str, Any]

_RELATIVE_LINK = re.compile(r"\[([^]]+)]\((?!\w+:|#)([^)#]+)[^)]*\)")
_LOADING = """\
```python
from diffsurf import DiffSurfPipeline

meshes = DiffSurfPipeline.from_pretrained("{repo_id}")(batch_size=4).meshes
```"""


def model_card(folder: Path, repo_id: str, *, license: str | None = None, own: Path | None = None) -> str:
    """The card of the pipeline saved in `folder`, unless the user has their `own`."""
    card = _card_of(folder, repo_id) if own is None else _read_card(own)
    if license is not None:
        card.data["license"] = license
    return str(card)


def _read_card(path: Path) -> ModelCard:
    try:
        return ModelCard(path.read_text(encoding="utf-8-sig"))
    except (ValueError, YAMLError) as error:
        raise InputError(f"{path} is not a model card: {error}") from None


def _card_of(folder: Path, repo_id: str) -> ModelCard:
    card = _read_card(MODEL_CARD)
    # The pages that it links to are not on the Hub.
    card.text = _RELATIVE_LINK.sub(r"\1 (`\2` in DiffSurf's source)", card.text)
    loading = _LOADING.format(repo_id=repo_id)
    if same := [name for name in bundled_names() if _same_weights(folder, BUNDLED / name)]:
        card.text = f"\nThis repository holds DiffSurf's `{same[0]}` model.\n\n{loading}\n{card.text}"
        return card

    runs = [(name, run) for name, record in read_records(folder).items() for run in _history(record)]
    ancestors = [name for name in bundled_names() if any(run in runs for run in read_records(BUNDLED / name).items())]
    sections = [
        f"# {repo_id.rpartition('/')[2]}",
        "A DiffSurf model: a diffusion transformer that generates 3D surfaces. It needs the `diffsurf` package.",
        loading,
        *_surface(folder),
        *_training(runs),
        *(_descent(ancestors[0], card.text) if ancestors else ()),
        "## Citation",
        _section(card.text, "Citation"),
    ]
    # The licence, the task and the subject of the bundled models are not this model's.
    card.data = ModelCardData(library_name="diffsurf", tags=["diffsurf", "diffusers", "3d", "mesh", "diffusion"])
    card.text = "\n" + "\n\n".join(sections) + "\n"
    return card


def _history(record: Any) -> Iterator[Record]:
    """A component's training runs, the earliest first."""
    if isinstance(record, dict):
        yield from _history(record.get("continues"))
        yield record


def _same_weights(folder: Path, other: Path) -> bool:
    """A record outlives changes made by hand, so the weights decide. Their precision does not."""
    ours, theirs = _weights(folder), _weights(other)
    return ours.keys() == theirs.keys() and all(torch.equal(_rounded(ours[key]), _rounded(theirs[key])) for key in ours)


def _weights(folder: Path) -> dict[tuple[str, str], torch.Tensor]:
    return {
        (path.parent.name, name): tensor
        for path in component_files(folder)
        if path.suffix == ".safetensors"
        for name, tensor in load_file(path).items()
    }


def _rounded(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.bfloat16() if tensor.is_floating_point() else tensor.long()


def _surface(folder: Path) -> list[str]:
    configs = {path.parent.name: read_config(path) for path in component_files(folder) if path.name == "config.json"}
    denoiser = configs["transformer"]
    facts = {
        "vertices": configs["upsampler"].get("num_vertices"),
        "coarse vertices": denoiser.get("num_vertices"),
        "joints": ", ".join(denoiser.get("joint_names", ())),
        "labels": ", ".join(denoiser.get("class_names", ())),
        "components": ", ".join(configs),
    }
    return ["## Surface", "\n".join(f"- {name.capitalize()}: {value}" for name, value in facts.items() if value)]


def _training(runs: list[tuple[str, Record]]) -> list[str]:
    if not runs:
        return ["## Training", "This model has no training record."]
    try:
        rows = [
            f"| {name} | `{run['recipe']['surface']}` | {run['cost']['step']:,} | {run['cost']['examples']:,} "
            f"| {run['cost']['seconds'] / 60:.1f} | {run['cost']['processes']} |"
            for name, run in runs
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"a training.json of this model is damaged ({error!r}): mend or delete it") from None
    last_recipes = {name: run["recipe"] for name, run in runs}
    return [
        "## Training",
        "\n".join(["| network | recipe | steps | examples | minutes | processes |", "| --- " * 6 + "|", *rows]),
        "These are the runs of DiffSurf's trainer, the earliest first. They record neither the data's source nor "
        "its licence, and no results have been measured for this card.",
        f"<details><summary>The last recipes</summary>\n\n```json\n{json.dumps(last_recipes, indent=2)}\n```",
        "</details>",
    ]


def _descent(name: str, project_card: str) -> list[str]:
    return [
        "## The base model and its data",
        f"The weights started as DiffSurf's `{name}` model (Apache-2.0), and have been changed. "
        "That model's results do not hold for them. These are the credits of DiffSurf's bundled models:",
        _section(project_card, "Data"),
    ]


def _section(markdown: str, title: str) -> str:
    return markdown.split(f"\n## {title}\n")[1].split("\n## ")[0].strip()
