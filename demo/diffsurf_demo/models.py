"""The bundled models, loaded once and shared by every visitor."""

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import torch

from diffsurf import DiffSurfOutput, DiffSurfPipeline, InputError
from diffsurf.pipelines import inputs
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.loading import bundled_names
from diffsurf.pipelines.puppet import Puppet
from diffsurf_demo import limits

Pipeline = TypeVar("Pipeline", bound=SurfacePipeline)

ANY_LABEL = "any"
_FIRST = ("human", "hand")
_loaded: dict[tuple[type, str], Any] = {}


def names() -> list[str]:
    return [*_FIRST, *(name for name in bundled_names() if name not in _FIRST)]


def rigged_names() -> list[str]:
    return [name for name in names() if is_rigged(name)]


def is_rigged(model: str) -> bool:
    """Those with a rig also keep one topology."""
    return load(DiffSurfPipeline, model).rig is not None


def labels(model: str) -> list[str]:
    return [ANY_LABEL, *load(DiffSurfPipeline, model).transformer.config.class_names]


def class_label(label: str) -> str | None:
    return None if label == ANY_LABEL else label


def azimuth(model: str) -> float:
    """The side that shows it best, in degrees from the front."""
    return {"human": 22, "hand": 10, "objects": 35}.get(model, 60)


def load(task: type[Pipeline], model: str) -> Pipeline:
    # `from_pretrained` would take any other name for a folder or a repository.
    if model not in names():
        raise InputError(f"there is no model {model!r}. Choose from {', '.join(names())}")
    if (task, model) not in _loaded:
        shared = None if task is DiffSurfPipeline else load(DiffSurfPipeline, model)
        _loaded[task, model] = task.from_pretrained(model) if shared is None else task.from_pipe(shared)
    return _loaded[task, model]


def seeded(seed: int) -> torch.Generator:
    if not isinstance(seed, int) or not 0 <= seed <= limits.SEED:
        raise InputError(f"the seed must be a whole number from 0 to {limits.SEED:,}")
    return torch.Generator().manual_seed(seed)


def sample(model: str, seed: int, label: str = ANY_LABEL, count: int = 1) -> DiffSurfOutput:
    inputs.count("the number of meshes", count, limits.MESHES if is_rigged(model) else limits.OBJECTS)
    return load(DiffSurfPipeline, model)(count, generator=seeded(seed), class_label=class_label(label))


@lru_cache(maxsize=256)
def body(model: str, seed: int) -> np.ndarray:
    return sample(model, seed).body


@lru_cache(maxsize=256)
def puppet(model: str, seed: int) -> Puppet:
    return Puppet(load(DiffSurfPipeline, model), body(model, seed))
