"""Keeps limbs out of the trunk and of each other.

Poses come from other people's bodies, so without this a broad body swallows its own hands.
"""

import roma
import torch
import trimesh
from torch import Tensor
from torch.nn.functional import normalize, pad

from diffsurf.geometry.partition import farthest_points
from diffsurf.geometry.rotations import rotate
from diffsurf.geometry.skinning import blend_transforms, bone_transforms, pose_heads, skin
from train.human.posing import ARMS, Poser
from train.human.retarget import BONES

_LEGS = [[BONES.index(side + bone) for bone in ("UpLeg", "Leg", "Foot", "ToeBase")] for side in ("Left", "Right")]
_REACH = 0.1  # an obstacle farther away than this says nothing of what is inside
_DEEPEST = 0.012  # what is left of an overlap, beyond which the pose is given up


class Clearer:
    def __init__(self, poser: Poser, faces: Tensor) -> None:
        self.poser = poser
        rest, weights, heads = poser.shapes.vertices[0], poser.rigid_weights, poser.heads[0]
        self.normals = torch.tensor(trimesh.Trimesh(rest, faces, process=False).vertex_normals).float()

        def limb(bones: list[int], beyond: float, count: int) -> Tensor:
            # Close to its root, a limb overlaps the trunk in any pose: that is a crease.
            far = (rest - heads[bones[0]]).norm(dim=1) > beyond
            return _spread(rest, (weights[:, bones].sum(1) > 0.6) & far, count)

        within_reach = rest[:, 1] > heads[BONES.index("LeftLeg"), 1] - 0.1
        faces_out = _outer(rest, self.normals, heads[BONES.index("Head")])
        trunk = _spread(rest, (weights[:, ARMS].sum((1, 2)) < 0.05) & within_reach & faces_out, 200)
        legs = torch.stack([limb(leg, 0.18, 48) for leg in _LEGS])
        # Each is a pair of limbs, their probes, what the probes must stay out of, and how much of the way they give.
        self.pairs = [
            (_LEGS, legs, legs.flip(0), 0.6),
            (ARMS, torch.stack([limb(arm, 0.17, 32) for arm in ARMS]), trunk[None], 1.15),
        ]

    def __call__(self, poses: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The poses with each limb swung clear from its root, and for which of them that worked."""
        poser, poses, clear = self.poser, poses.clone(), torch.ones(len(poses), dtype=torch.bool)
        terms = torch.cat([torch.ones(len(codes), 1), codes], dim=1)
        rest_heads = torch.tensordot(terms, poser.heads, 1)

        def posed(ids: Tensor, transforms: Tensor) -> Tensor:
            rest = torch.tensordot(terms, poser.shapes.vertices[:, ids.flatten()], 1)
            return skin(rest, transforms, poser.rigid_weights[ids.flatten()]).unflatten(1, ids.shape)

        for limbs, probes, obstacles, share in self.pairs:
            heads = pose_heads(poses, rest_heads, poser.parents)
            transforms = bone_transforms(poses, rest_heads, heads)
            turns = blend_transforms(transforms, poser.rigid_weights[obstacles.flatten()])[..., :3]
            normals = normalize(rotate(turns, self.normals[obstacles.flatten()]), dim=-1).unflatten(1, obstacles.shape)
            roots = heads[:, [limb[0] for limb in limbs], None]
            levers, surface = posed(probes, transforms) - roots, posed(obstacles, transforms)
            swing, depth = _swing_clear(roots, levers, surface, normals, share)
            poses[:, limbs] = swing[:, :, None] @ poses[:, limbs]
            clear &= depth < _DEEPEST
        return poses, clear


def _swing_clear(
    roots: Tensor, levers: Tensor, surface: Tensor, normals: Tensor, share: float
) -> tuple[Tensor, Tensor]:
    """Rotations (B, 2, 3, 3) that take two limbs' probes out of the surface, and how deep they were last seen.

    With a surface for each limb, it is the other limb, and swings too.
    """
    swing, is_other = torch.eye(3).expand(len(roots), 2, 3, 3), surface.shape[1] == 2
    for _ in range(4):
        reach = levers @ swing.mT
        obstacles, facing = ((reach + roots).flip(1), normals @ swing.flip(1).mT) if is_other else (surface, normals)
        points = (reach + roots).view(*obstacles.shape[:2], -1, 3)
        nearest = _nearest(points, obstacles)
        outward, gap = facing.gather(2, nearest), obstacles.gather(2, nearest) - points
        depth = ((gap * outward).sum(-1) * (gap.norm(dim=-1) < _REACH)).clamp(min=0).view(len(roots), 2, -1, 1)
        wanted = depth * torch.linalg.cross(reach, outward.view_as(reach)) / reach.square().sum(-1, keepdim=True)
        emphasis = depth.square()  # the deepest point decides
        swing = roma.rotvec_to_rotmat(share * (emphasis * wanted).sum(2) / (emphasis.sum(2) + 1e-9)) @ swing
    return swing, depth.flatten(1).amax(1)


def _nearest(points: Tensor, obstacles: Tensor) -> Tensor:
    """Indices for `gather`. This is most of the cost of an example, and NumPy's argmax is the quicker."""
    lifted = torch.cat([obstacles, -0.5 * obstacles.square().sum(-1, keepdim=True)], dim=-1)
    closeness = pad(points, (0, 1), value=1.0).numpy() @ lifted.mT.contiguous().numpy()
    return torch.from_numpy(closeness.argmax(-1))[..., None].expand_as(points)


def _spread(vertices: Tensor, allowed: Tensor, count: int) -> Tensor:
    ids = allowed.nonzero()[:, 0]
    return ids[farthest_points(vertices[ids], count)]


def _outer(vertices: Tensor, normals: Tensor, head: Tensor) -> Tensor:
    """False for the mouth's inside, the eye sockets and the folds of the ears, whose normals mislead."""
    from_centre = vertices - (head + torch.tensor([0, 0.04, 0.02]))
    in_head = from_centre.norm(dim=1) < 0.14
    return ~in_head | ((normalize(from_centre, dim=1) * normals).sum(1) > 0.7) & (from_centre.norm(dim=1) > 0.07)
