"""Draws random bodies in random poses. Each example is skinned when asked for, so none repeats."""

import itertools
from pathlib import Path

import torch
from torch import Tensor

from diffsurf.geometry.skinning import pose_heads
from diffsurf.models.conditions import Attributes
from diffsurf.training.data import Examples, RestShapes, Template
from train.cache import cached
from train.human import bodies, skeleton
from train.human.clearing import Clearer
from train.human.motion import Split, read_clips
from train.human.posing import Poser
from train.human.retarget import Retargeter, mirror

DEFAULT_MOTION = Path(__file__).resolve().parents[3] / "shared" / "data" / "human"
_NEAR_REPEAT = 0.02  # metres, root mean square over the joints


class HumanSource:
    """The training split drops near repeats and favours rare poses. The others hold every captured frame."""

    def __init__(self, motion: Path, split: Split) -> None:
        family = cached(bodies.build_bodies, Path(bodies.__file__), Path(skeleton.__file__))
        names = family["bone_names"]
        shapes = RestShapes(
            vertices=family["vertices"],
            joints=family["joints"],
            bone_heads=family["bone_heads"],
            bone_names=tuple(f"mixamorig:{name}" for name in names),
            bone_parents=tuple(family["bone_parents"]),
            joint_bones=tuple(names.index(bone) for bone in skeleton.JOINT_BONES.values()),
            skin_weights=family["skin_weights"],
        )
        self.template = Template(
            faces=family["faces"],
            uv=family["uv"],
            uv_faces=family["uv_faces"],
            joint_names=skeleton.JOINT_NAMES,
            joint_parents=skeleton.JOINT_PARENTS,
            joint_subsets=skeleton.JOINT_SUBSETS,
            keypoint_subsets=skeleton.KEYPOINT_SUBSETS,
            rest_shapes=shapes,
        )
        self.codes: Tensor = family["codes"]
        self.retargeter = Retargeter(names, shapes.bone_parents, shapes.bone_heads[0])
        self.poser = Poser(shapes, self.retargeter.parents)
        self.clear = Clearer(self.poser, family["faces"])

        subjects = itertools.groupby(read_clips(motion, split), key=lambda clip: clip.subject)
        poses = torch.cat([self.retargeter.retarget(list(clips)) for _, clips in subjects])
        weights = torch.ones(len(poses))
        if split == "train":
            poses = poses[_distinct(self._describe(poses))]
            weights = _rarity(self._describe(poses))
            # Swimmers and tumblers are rare too, but nobody who asks for people wants more of them.
            weights = torch.where(poses[:, 0, 1, 1] < 0.4, weights.clamp(max=1), weights)
        self.local_poses = self.retargeter.to_local(torch.cat([poses, mirror(poses)]))
        self.cumulative = weights.double().repeat(2).cumsum(0) / (2 * weights.double().sum())

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        kept: list[tuple[Tensor, ...]] = []
        while (missing := count - sum(len(codes) for *_, codes in kept)) > 0:
            chosen = torch.searchsorted(self.cumulative, torch.rand(missing + missing // 8 + 2, generator=generator))
            poses = self.retargeter.vary(self.local_poses[chosen.clamp(max=len(self.cumulative) - 1)], generator)
            codes = self.draw_codes(len(poses), generator)
            from_pelvis, clear = self.clear(poses[:, :1].mT @ poses, codes)
            kept.append(tuple(part[clear][:missing] for part in (from_pelvis, poses[:, :1, 1], codes)))
        poses, up, codes = map(torch.cat, zip(*kept, strict=True))
        vertices, joints = self.poser.pose(poses, codes, vertex_ids)
        return Examples(vertices, Attributes(joints, up, codes))

    def draw_codes(self, count: int, generator: torch.Generator) -> Tensor:
        codes = self.codes[torch.randint(len(self.codes), (count,), generator=generator)]
        # The blur keeps the network from learning the sampled bodies by heart.
        return 0.98 * codes + 0.2 * torch.randn(codes.shape, generator=generator)

    def _describe(self, poses: Tensor) -> Tensor:
        """Joints in the pelvis's frame, and which way is up, scaled so that distances are RMS metres."""
        joints = pose_heads(poses[:, :1].mT @ poses, self.retargeter.heads, self.retargeter.parents)
        return torch.cat([joints.flatten(1), poses[:, 0, 1]], dim=1) / joints.shape[1] ** 0.5


def _distinct(descriptions: Tensor) -> list[int]:
    """The frames that differ from the last one kept."""
    rows, kept = descriptions.numpy(), [0]
    for index, row in enumerate(rows):
        change = row - rows[kept[-1]]
        if change @ change > _NEAR_REPEAT**2:
            kept.append(index)
    return kept


def _rarity(descriptions: Tensor) -> Tensor:
    """Weights that grow with the distance to similar poses. The cap keeps capture errors from standing out."""
    reference = descriptions[:: max(1, len(descriptions) // 2000)]
    nearest = min(8, len(reference))
    distance = torch.cat(
        [torch.cdist(rows, reference).topk(nearest, largest=False).values[:, -1] for rows in descriptions.split(8192)]
    )
    return (distance / distance.median().clamp(min=1e-6)).pow(1.5).clamp(0.3, 4)
