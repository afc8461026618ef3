"""A caller's named joints, checked and laid out in the model's order."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.models.gaussian import whitener_of
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.pipelines import inputs
from diffsurf.pipelines.constraints import Handles
from diffsurf.pipelines.locating import frame_of_points
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.posing import Targets

Tolerance = float | Mapping[str, float] | None

DEFAULT_TOLERANCE = 0.01  # in the model's unit
_FEWEST_FOR_HANDEDNESS = 6
_HANDEDNESS_TOLERANCE = 0.03
_CLEARLY_MIRRORED = 12.0  # twice the log of the odds


def read_targets(
    transformer: DiffSurfTransformer,
    name: str,
    joints: Mapping[str, ArrayLike],
    tolerance: Tolerance = None,
    up: ArrayLike | None = None,
    body: Tensor | None = None,
) -> Targets:
    known, device, unit = (
        transformer.config.joint_names,
        transformer.gaussian.basis.device,
        transformer.config.unit,
    )
    points = inputs.named_points(name, joints)
    ids = inputs.joint_ids(points, known)
    direction = None if up is None else inputs.batch("up", up, (3,))
    if direction is not None and not direction.norm(dim=1).all():
        raise InputError("up must be a direction, and has no length")
    others = {key: value for key, value in (("up", direction), ("body", body)) if value is not None}
    count = inputs.common_rows({f"{name}[{key!r}]": value for key, value in points.items()} | others)
    given = torch.stack([point.expand(count, 3) for point in points.values()], dim=1).to(device)
    mean = transformer.decode_attributes(given.new_zeros(1, transformer.layout.size)).joints
    check_span(f"the set of {name}", given, mean[:, ids], mean)

    each = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(points, tolerance)
    if stray := [key for key in each if key not in points]:
        raise InputError(f"tolerance names {stray[0]!r}, which is not among the {name}")
    tolerances = torch.full((1, len(known)), torch.inf)
    for joint, key in zip(ids, points, strict=True):
        value = each.get(key)
        tolerances[0, joint] = (
            DEFAULT_TOLERANCE * unit if value is None else inputs.number("tolerance in metres", value, 0, unit / 2)
        )
    positions = given[:, :1].repeat(1, len(known), 1)
    positions[:, ids] = given
    direction = None if direction is None else torch.nn.functional.normalize(direction, dim=1).to(device)
    if not any(joint.startswith("left_") for joint in known) and fits_mirror_image(transformer, ids, given):
        raise InputError(
            f"the {name} fit this model's mirror image, as a left hand's fit a right hand's model: "
            "use pipeline.mirrored() or --mirror, or leave that out if you did"
        )
    return Targets(positions, tolerances.to(device), direction, body)


def fits_mirror_image(transformer: DiffSurfTransformer, ids: list[int], points: Tensor) -> bool:
    """Joints with no sides in their names, as a hand's, could as well be those of the model's mirror image."""
    if len(ids) < _FEWEST_FOR_HANDEDNESS:
        return False
    mean, loadings = (part[ids] for part in Handles.of_joints(transformer))
    whitener = whitener_of(loadings.flatten(0, 1), mean.new_full((1, mean.numel()), _HANDEDNESS_TOLERANCE))[0].float()
    sample, unit = points[:: max(1, len(points) // 32)], transformer.config.unit
    both = torch.cat([sample, sample * sample.new_tensor([-1, 1, 1])])
    placed = frame_of_points(mean, loadings, both, unit, _HANDEDNESS_TOLERANCE).apply(both) / unit
    as_given, mirrored = ((placed - mean).flatten(1) @ whitener.T).square().sum(1).chunk(2)
    return bool((as_given - mirrored).median() > _CLEARLY_MIRRORED)


def check_span(name: str, points: Tensor, usual: Tensor, whole: Tensor) -> None:
    """Refuse (B, P, 3) points in another unit, given their `usual` places and those of the `whole` surface."""
    span, usual_span, whole_span = (
        torch.cdist(each, each, compute_mode="donot_use_mm_for_euclid_dist").amax((1, 2))
        for each in (points, usual, whole)
    )
    inputs.check_size(name, span, float(whole_span), most=6)
    if points.shape[1] >= 4:  # fewer can really meet, as two hands and a face do
        inputs.check_size(name, span, float(usual_span), least=0.1, most=torch.inf)


def misses_of(output: DiffSurfOutput, targets: Targets) -> dict[str | int, np.ndarray]:
    distances = np.linalg.norm(output.joints - targets.joints.cpu().numpy(), axis=-1)
    given = targets.tolerances[0].isfinite().tolist()
    return {name: distances[:, joint] for joint, name in enumerate(output.joint_names) if given[joint]}
