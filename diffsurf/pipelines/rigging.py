"""From generated surfaces to a skinned body: the bone rotations that best turn its rest mesh into them."""

from collections.abc import Mapping

import numpy as np
import roma
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from diffsurf.character import Character
from diffsurf.geometry.rotations import rotate, shortest_arc
from diffsurf.geometry.skinning import ancestry
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines.coarse import CoarseSurfaces
from diffsurf.surfaces import Surfaces

# A joint counts this many times as much as all of its bone's skin: limbs point where they were asked to.
_JOINT_WEIGHT = 4.0


class Rigger:
    """For one body (K,). A pose is world rotations (F, bones, 3, 3) and the root's position (F, 3)."""

    def __init__(self, rig: DiffSurfRig, upsampler: DiffSurfUpsampler, body: Tensor) -> None:
        self.rig, self.parents = rig, list(rig.config.bone_parents)
        coarse, joints, heads = rig(body[None])
        dense = upsampler(coarse)[0]
        floor = dense.new_tensor([0, 1, 0]) * dense[:, 1].min()
        self.vertices, self.joints, self.heads = dense - floor, joints[0] - floor, heads[0] - floor
        self.skin = rig.skin_matrix()

        # Bones with no joint at or below them, such as a person's fingers, stay as they are at rest.
        carriers = one_hot(torch.tensor(rig.config.joint_bones), len(self.parents)).to(dense)
        self.moves = ((carriers @ ancestry(self.parents).to(dense)).sum(0) > 0).tolist()
        skin = self.skin.clone()
        for bone in reversed(range(len(self.parents))):
            if not self.moves[bone]:
                skin[:, self.parents[bone]] += skin[:, bone]
        skin = skin.square() / skin.square().sum(0).clamp(min=1e-9)
        # A joint at a bone's head is fixed to the bone above too.
        at_head = carriers * (torch.cdist(self.joints, self.heads) < 2e-3 * (dense[:, 1].max() - floor[1]))
        anchors = _JOINT_WEIGHT * (
            carriers + at_head @ one_hot(torch.tensor(self.parents).clamp(min=0), len(self.parents)).to(dense)
        )

        # Procrustes needs only weighted sums over the dense skin, and those are linear in the coarse vertices.
        self.pivots = torch.cat([self.joints[:1], self.heads[1:]])
        skin_arms = skin[..., None] * (self.vertices[:, None] - self.pivots)
        joint_arms = anchors[..., None] * (self.joints[:, None] - self.pivots)
        self.arms = torch.cat([upsampler.pull_back(skin_arms.flatten(1)), joint_arms.flatten(1)])
        self.total_arms = self.arms.sum(0).view(-1, 3)

    def fit(self, surfaces: CoarseSurfaces) -> tuple[Tensor, Tensor]:
        """Top down, each bone turns about where its parents have put it, so errors do not add up along a limb."""
        origin = surfaces.attributes.joints[:, 0]
        points = torch.cat([surfaces.vertices, surfaces.attributes.joints], dim=1) - origin[:, None]
        moments = (points.mT @ self.arms).unflatten(-1, (-1, 3))
        rotations: list[Tensor] = []
        places: list[Tensor] = []
        for bone, parent in enumerate(self.parents):
            offset = self.pivots[bone] - self.pivots[max(parent, 0)]
            places.append(places[parent] + rotations[parent] @ offset if parent >= 0 else torch.zeros_like(origin))
            moment = moments[:, :, bone] - places[bone][..., None] * self.total_arms[bone]
            rotations.append(roma.special_procrustes(moment) if self.moves[bone] else rotations[parent])
        return torch.stack(rotations, dim=1), origin + rotations[0] @ (self.heads[0] - self.joints[0])

    def aim(self, rotations: Tensor, directions: Mapping[str, Tensor]) -> None:
        """Swing the named bones, and what hangs from them, to world directions (F, 3). NaN leaves a frame alone."""
        below = ancestry(self.parents).T.bool()
        for bone, name in enumerate(self.rig.config.bone_names):
            if name in directions:
                children = [child for child, parent in enumerate(self.parents) if parent == bone]
                weights = self.skin[:, bone].square()
                tip = self.heads[children[0]] if children else weights @ self.vertices / weights.sum()
                present = rotate(rotations[:, bone], tip - self.heads[bone])
                swing = shortest_arc(present, torch.where(directions[name].isnan(), present, directions[name]))
                rotations[:, below[bone]] = swing[:, None] @ rotations[:, below[bone]]

    def local_quaternions(self, rotations: Tensor) -> Tensor:
        local = rotations[:, self.parents].mT @ rotations
        local[:, 0] = rotations[:, 0]
        return roma.rotmat_to_unitquat(local)

    def character(
        self, like: Surfaces, quaternions: Tensor, roots: Tensor, fps: float, scale: float = 1.0
    ) -> Character:
        def lengths(tensor: Tensor) -> np.ndarray:
            return (scale * tensor).cpu().numpy()

        config, tables = self.rig.config, self.rig.tables
        return Character(
            rest=like.with_points(lengths(self.vertices[None]), lengths(self.joints[None])),
            bone_names=list(config.bone_names),
            parents=np.array(self.parents),
            bone_heads=lengths(self.heads),
            skin_indices=tables.skin_indices.cpu().numpy().astype(np.int64),
            skin_weights=(tables.skin_weights / 255).cpu().numpy(),
            joint_bones=np.array(config.joint_bones),
            rotations=quaternions.cpu().numpy(),
            root_positions=lengths(roots),
            fps=fps,
        )
