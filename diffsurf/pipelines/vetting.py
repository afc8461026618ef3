"""What a saved pipeline must be before diffusers sees it. It may come from anyone, so nothing in it may run."""

from pathlib import Path
from typing import Any

import diffusers
from diffusers.models.modeling_utils import ModelMixin
from diffusers.schedulers.scheduling_utils import SchedulerMixin
from safetensors import SafetensorError, safe_open

import diffsurf
from diffsurf.errors import InputError
from diffsurf.formats.saved_model import INDEX, component_files, components, read_config


def vet(folder: Path, newest_version: int) -> None:
    index = read_config(folder / INDEX)
    version = index.get("format_version")
    if not isinstance(version, int) or not isinstance(index.get("_class_name"), str):
        raise InputError(f"{folder} does not hold a DiffSurf pipeline")
    # Before all else, since a newer release may have components and files that this one does not know.
    if version > newest_version:
        raise InputError(
            f"{folder} has format {version}, and this release reads up to {newest_version}: upgrade diffsurf"
        )
    for name, entry in components(folder).items():
        _vet_component(folder, name, entry)
    for path in component_files(folder):
        _vet_file(path)


def _vet_component(folder: Path, name: str, entry: list[Any]) -> None:
    kind = _known_class(entry)
    if kind is None or not name.isidentifier():
        raise InputError(
            f"{folder / INDEX} wants {entry} as its {name}, which is neither a model of this release of diffsurf "
            "nor a diffusers scheduler"
        )
    if not (folder / name / kind.config_name).is_file():
        raise InputError(f"{folder / name / kind.config_name} is missing")
    if issubclass(kind, ModelMixin) and not any((folder / name).glob("*.safetensors")):
        raise InputError(
            f"{folder / name} has no .safetensors weights. Those in a .bin file are a pickle, and are never loaded"
        )


def _known_class(entry: list[Any]) -> Any:
    """The class that an entry names, found without importing what it names."""
    match entry:
        case ["diffusers", str(name)] if name.endswith("Scheduler"):
            kind, base = getattr(diffusers, name, None), SchedulerMixin
        case [module, str(name)] if name in diffsurf.__all__ and module == getattr(diffsurf, name).__module__:
            kind, base = getattr(diffsurf, name), ModelMixin
        case _:
            return None
    return kind if isinstance(kind, type) and issubclass(kind, base) else None


def _vet_file(path: Path) -> None:
    if path.suffix == ".safetensors":
        try:
            safe_open(path, "pt")
        except SafetensorError as error:
            raise InputError(f"{path} is truncated or damaged: {error}") from None
        return
    config = read_config(path)
    if "quantization_config" in config:  # which has diffusers import other libraries and fetch kernels
        raise InputError(f"{path} asks for a quantizer, which DiffSurf does not load")
    # diffusers unpickles any shard with another suffix, whatever `use_safetensors` says.
    shards = config.get("weight_map", {})
    if not isinstance(shards, dict) or not all(str(shard).endswith(".safetensors") for shard in shards.values()):
        raise InputError(f"{path} lists weights that are not .safetensors files")
