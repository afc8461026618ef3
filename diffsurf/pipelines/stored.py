"""Opening and saving a pipeline: bundled, in a folder or on the Hub."""

import os
import tempfile
from pathlib import Path
from typing import Any, Self

import torch
from diffusers.pipelines.pipeline_loading_utils import LOADABLE_CLASSES
from diffusers.pipelines.pipeline_utils import DiffusionPipeline

import diffsurf
from diffsurf.errors import InputError
from diffsurf.formats import saved_model
from diffsurf.formats.atomic import atomic_folder
from diffsurf.models.precision import has_fast_bfloat16
from diffsurf.pipelines import loading

_EXPORTED = {module: name for name, module in diffsurf._MODULES.items() if name.startswith("DiffSurf")}
_TASKS = {module.removeprefix("pipelines."): name for module, name in _EXPORTED.items() if name.endswith("Pipeline")}
# Without this, diffusers' own `DiffusionPipeline` refuses to download components that come from another package.
LOADABLE_CLASSES.update({f"diffsurf.{module}": {} for module in _EXPORTED if module.startswith("models.")})


class StoredPipeline(DiffusionPipeline):
    """Each trained component carries its `training_record` from the folder that it came from to the next."""

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a bundled model, a folder or a Hub repository, with diffusers' options.

        Unless a `dtype` is given, networks run in bfloat16 where that is faster, and else in float32.
        A `custom_pipeline` that names one of DiffSurf's tasks is taken from the installed package.
        """
        entry, trusted = kwargs.pop("custom_pipeline", None), kwargs.pop("trust_remote_code", False)
        if entry in _TASKS:
            return getattr(diffsurf, _TASKS[entry]).from_pretrained(name, **kwargs)
        if entry is not None:
            if not trusted:
                raise InputError(
                    f"custom_pipeline '{entry}' is code to run, and needs trust_remote_code=True. "
                    f"These do not: {', '.join(_TASKS)}"
                )
            kwargs |= {"custom_pipeline": os.fspath(entry), "trust_remote_code": True}
        _refuse_other_formats(kwargs.pop("use_safetensors", None), kwargs)

        folder = loading.locate(name, kwargs)
        try:
            with loading.quietly():
                pipeline = super().from_pretrained(folder, use_safetensors=True, **kwargs)
        except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"cannot load {name}: {error}") from error
        for part_name, record in saved_model.read_records(folder).items():
            if part_name not in kwargs and (part := pipeline.components.get(part_name)) is not None:
                part.training_record = record
        for part_name, part in pipeline.components.items():
            if isinstance(part, torch.nn.Module) and any(weight.is_meta for weight in part.parameters()):
                raise InputError(f"cannot load {name}: its {part_name} lacks weights that its config.json calls for")
        if kwargs.get("dtype", kwargs.get("torch_dtype")) is None:
            pipeline.cast_networks(torch.bfloat16 if has_fast_bfloat16(pipeline.device) else torch.float32)
            if getattr(pipeline, "free_denoiser", None) is not None:
                # Its products are so small that setting up a bfloat16 one takes longer than doing it in float32.
                pipeline.free_denoiser.network.float()
        return pipeline

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        safe_serialization: bool = True,
        variant: str | None = None,
        max_shard_size: int | str | None = None,
        push_to_hub: bool = False,
        **hub_options: Any,
    ) -> None:
        """Write JSON and safetensors files. A model already in the folder stays until they are all written."""
        _refuse_other_formats(safe_serialization, hub_options)
        if hub_options and not push_to_hub:
            raise InputError(f"{', '.join(hub_options)} can only be given with push_to_hub=True")
        if push_to_hub and "repo_id" not in hub_options:
            raise InputError("push_to_hub=True needs a repo_id")
        # Left by another model, a record would be taken for this one's, and a list of shards would hide its weights.
        outdated = [f"{name}/{file}" for name in self.components for file in (saved_model.RECORD, _shard_list(variant))]
        with atomic_folder(Path(save_directory), outdated) as draft:
            super().save_pretrained(draft, variant=variant, max_shard_size=max_shard_size)
            for path in list(draft.rglob("*.json")):
                path.write_bytes(saved_model.portable_config(path))
            for name, part in self.components.items():
                if record := getattr(part, "training_record", None):
                    (draft / name / saved_model.RECORD).write_bytes(saved_model.config_bytes(record))
        if push_to_hub:
            self.push_to_hub(**hub_options)

    def push_to_hub(
        self,
        repo_id: str,
        commit_message: str | None = None,
        private: bool | None = None,
        token: str | bool | None = None,
        create_pr: bool = False,
        safe_serialization: bool = True,
        *,
        revision: str | None = None,
        license: str | None = None,
        card: str | os.PathLike[str] | None = None,
    ) -> str:
        """Upload the pipeline and its card in one commit, and return the commit's address, with its hash as `.oid`.

        Args:
            repo_id: OWNER/NAME.
            private: a new repository is private unless this is False. One that exists keeps its visibility.
            revision: a branch, which is made if need be.
            license: a Hub licence id for the card, such as "mit".
            card: a Markdown file, in place of the card that is written from the model.
        """
        from diffsurf.hub.model import model_upload  # only publishers wait for this import

        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, safe_serialization)
            upload = model_upload(Path(folder), repo_id, license=license, card=None if card is None else Path(card))
            return upload.send(
                private=private, revision=revision, commit_message=commit_message, create_pr=create_pr, token=token
            )

    def cast_networks(self, dtype: torch.dtype) -> None:
        """Set the precision of the learned parts. Geometry stays in float32."""
        for part in self.components.values():
            if hasattr(part, "network"):
                part.network.to(dtype)


def _refuse_other_formats(safetensors: bool | None, options: dict[str, Any]) -> None:
    if safetensors is False or options.pop("use_flashpack", False):
        raise InputError("DiffSurf keeps weights in safetensors only, since loading a pickle can run code")


def _shard_list(variant: str | None) -> str:
    return f"*.index.{variant}.json" if variant else "*.index.json"
