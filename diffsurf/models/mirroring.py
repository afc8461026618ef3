"""A model's mirror image in X, made by changing the signs of its weights. A right hand's gives left hands."""

import copy

import torch
from torch import Tensor

from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler

_VECTOR = [-1, 1, 1]


@torch.no_grad()
def mirror_transformer(original: DiffSurfTransformer) -> DiffSurfTransformer:
    transformer = copy.deepcopy(original)
    gaussian, layout = transformer.gaussian, transformer.layout
    conditions = _VECTOR * layout.num_vectors + [1] * layout.body_size
    for rows, signs in (
        (gaussian.vertex_mean, _VECTOR),
        (gaussian.basis, _VECTOR),
        (gaussian.condition_mean, conditions),
        (gaussian.loadings, conditions),
    ):
        _flip_rows(rows, signs)

    # The signs of each modality's inputs and outputs, in the order in which the transformer describes them.
    joint = [*_VECTOR, *_VECTOR, 1, *_VECTOR, 1] if transformer.config.gaussian_first else _VECTOR
    extras = [sign for value in conditions[3 * layout.num_joints :] for sign in (value, value, 1)]
    patterns = [(_VECTOR, _VECTOR), *[(joint, _VECTOR)] * bool(layout.num_joints), *[(extras, [1])] * bool(extras)]
    for projection, (inputs, outputs) in zip(transformer.network.each_projection(), patterns, strict=True):
        _flip_rows(projection.input, inputs)
        if projection.modality.outputs:
            _flip_rows(projection.output, outputs)
    return transformer


def mirror_upsampler(original: DiffSurfUpsampler) -> DiffSurfUpsampler:
    upsampler = DiffSurfUpsampler.from_config(original.config).to(original.faces.device)
    upsampler.load_state_dict(original.state_dict())
    upsampler.faces, upsampler.uv_faces = upsampler.faces.flip(1), upsampler.uv_faces.flip(1)
    return upsampler


def mirror_rig(original: DiffSurfRig) -> DiffSurfRig:
    rig = copy.deepcopy(original)
    _flip_rows(rig.tables.shapes.view(-1), _VECTOR)
    return rig


def _flip_rows(rows: Tensor, signs: list[int]) -> None:
    """Multiply the rows by `signs`, repeated to their number."""
    if signs:
        rows.view(len(rows) // len(signs), len(signs), -1).mul_(rows.new_tensor(signs)[:, None])
