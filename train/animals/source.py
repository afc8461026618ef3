"""Draws random animals in random poses. Each example is skinned when asked for, so none repeats."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from diffsurf.geometry.skinning import bone_transforms, skin
from diffsurf.models.conditions import Attributes
from diffsurf.training.data import Examples, RestShapes, Template
from train.animals import skeleton
from train.animals.bodies import Family, labels_of
from train.animals.catalogue import load_catalogue
from train.animals.motion import Repertoire, Split, pose_joints
from train.animals.skeleton import BONE_COUNT, JOINT_NAMES
from train.animals.species import SPECIES

DEFAULT_MODELS = Path(__file__).resolve().parents[3] / "shared" / "data" / "animals"


class AnimalSource:
    """Blends of the species `names`. The splits have the same bodies and different clips."""

    def __init__(self, names: Sequence[str], code_size: int, folder: Path | None, split: Split) -> None:
        catalogue = load_catalogue(folder or DEFAULT_MODELS)
        shapes = torch.stack([catalogue["shapes"][name] for name in names])
        count = shapes.shape[2] - len(JOINT_NAMES)
        self.family = Family(shapes, torch.tensor([SPECIES[name].height for name in names]), code_size)
        self.repertoire = Repertoire(catalogue["clips"], list(names), shapes[:, 0, count:], split)
        self.shapes = RestShapes(
            vertices=self.family.points[:, :count],
            joints=self.family.points[:, count:],
            bone_heads=self.family.points[:, count : count + BONE_COUNT],
            bone_names=skeleton.BONE_NAMES,
            bone_parents=skeleton.BONE_PARENTS,
            joint_bones=skeleton.JOINT_BONES,
            skin_weights=catalogue["weights"][:count],
        )
        self.template = Template(
            faces=catalogue["faces"],
            uv=catalogue["uv"],
            uv_faces=catalogue["uv_faces"],
            joint_names=JOINT_NAMES,
            joint_parents=skeleton.JOINT_PARENTS,
            class_names=tuple(names),
            joint_subsets=skeleton.JOINT_SUBSETS,
            rest_shapes=self.shapes,
        )

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        codes, mixes, heights = self.family.draw(count, generator)
        terms = torch.cat([torch.ones(count, 1), codes], dim=1)
        rest_joints = torch.tensordot(terms, self.shapes.joints, 1)
        world = self.repertoire.draw(mixes, rest_joints / heights[:, None, None], generator)
        pelvis = world[:, :1]
        poses = pelvis.mT @ world
        joints = pose_joints(poses, rest_joints)
        transforms = bone_transforms(poses, rest_joints[:, :BONE_COUNT], joints[:, :BONE_COUNT])
        ids = slice(None) if vertex_ids is None else vertex_ids
        rest = torch.tensordot(terms, self.shapes.vertices[:, ids], 1)
        vertices = skin(rest, transforms, self.shapes.skin_weights[ids])
        return Examples(vertices, Attributes(joints, pelvis[:, :, 1], codes), labels_of(mixes))
