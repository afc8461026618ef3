"""Reading a user's dense mesh: its frame, its joints, its body, and how noisy it is."""

from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame, most_likely_frame
from diffsurf.models.gaussian import whitener_of
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines import inputs
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of
from diffsurf.pipelines.sampling import body_conditions

_FRAME_POINTS = 36
# The lowest level at which the network has learned to tell the body from the vertices.
_LOWEST_SIGMA = 0.006
# A mesh that lies further than this from the model's surfaces, in model units, is not one of them.
_FARTHEST_MESH = 0.06


class Located(NamedTuple):
    surfaces: CoarseSurfaces  # denoised, in the model's frame
    to_world: Frame
    raw: Tensor  # (B, N, 3) coarse vertices as given, in the model's frame


def locate(name: str, transformer: DiffSurfTransformer, upsampler: DiffSurfUpsampler, dense: Tensor) -> Located:
    gaussian, unit = transformer.gaussian, transformer.config.unit
    centres = dense.mean(1, keepdim=True)
    coarse = upsampler.downsample(dense - centres)
    usual = transformer.decode_vertices(torch.zeros_like(coarse[:1]))
    inputs.check_size(name, _width(coarse), float(_width(usual)), least=0.25)

    to_model = find_frame(transformer, coarse)
    raw = to_model.apply(coarse)
    encoded = transformer.encode_vertices(raw)
    strangeness = _strangeness(transformer, raw)
    if (strangeness > 1.5).any():
        mirrored = coarse * coarse.new_tensor([-1, 1, 1])
        if (_strangeness(transformer, find_frame(transformer, mirrored).apply(mirrored)) < 0.5 * strangeness).any():
            raise InputError(
                f"{name} is the mirror image of this model's surfaces: was it mirrored, or saved with left-handed axes?"
            )
    # What the basis cannot hold is noise, and tells the level of the noise that it can.
    outside = encoded.flatten(1) - gaussian.decode(gaussian.encode(encoded.flatten(1)))
    sigma = (outside.square().sum(1) / max(1, outside.shape[1] - gaussian.rank)).sqrt().clamp(min=_LOWEST_SIGMA)
    chunks = []
    for rows in chunks_of(len(dense)):
        values, absent = body_conditions(transformer, None, rows.stop - rows.start)
        levels = transformer.prepare(sigma[rows], absent.expand(len(values), -1))
        chunks.append(CoarseSurfaces.decode(transformer, transformer.denoise(encoded[rows], values, levels)))
    surfaces = CoarseSurfaces.join(chunks)

    to_world = to_model.inverse()
    as_given = (dense - centres)[:, upsampler.coarse_ids.long()]
    distance = (to_world.apply(surfaces.vertices) - as_given).norm(dim=-1).mean(1).max()
    if distance > 2 * _FARTHEST_MESH * unit or sigma.max() > _FARTHEST_MESH:
        raise InputError(f"{name} is unlike any surface of this model: is its vertex order intact?")
    return Located(surfaces, Frame(to_world.rotation, to_world.translation + centres[:, 0]), raw)


def find_frame(transformer: DiffSurfTransformer, coarse: Tensor) -> Frame:
    """The move that brings (B, N, 3) coarse vertices into the model's frame."""
    unit, count = transformer.config.unit, coarse.shape[1]
    mixes = torch.eye(count, device=coarse.device)[:: max(1, count // _FRAME_POINTS)]
    return frame_of_points(*transformer.gaussian.points(mixes), mixes @ coarse, unit)


def frame_of_points(mean: Tensor, loadings: Tensor, points: Tensor, unit: float, sigma: float = 0.004) -> Frame:
    """The most likely move into the model's frame, for (B, P, 3) points with this mean and these loadings."""
    whitener = whitener_of(loadings.flatten(0, 1), mean.new_full((1, mean.numel()), sigma))
    is_point = torch.ones(len(mean), dtype=torch.bool, device=mean.device)
    rotation, shift = most_likely_frame(
        points / unit, is_point, mean.flatten().expand(len(points), -1).contiguous(), whitener
    )
    return Frame(rotation, shift * unit)


def _strangeness(transformer: DiffSurfTransformer, coarse: Tensor) -> Tensor:
    """The mean square of the broad part of z, which is under one for most surfaces."""
    gaussian = transformer.gaussian
    broad = 1 - gaussian.variance(0.05)
    return gaussian.encode(transformer.encode_vertices(coarse).flatten(1)).square() @ broad / broad.sum()


def _width(points: Tensor) -> Tensor:
    return 2 * (points - points.mean(1, keepdim=True)).norm(dim=-1).amax(1)
