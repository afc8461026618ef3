"""Adult right hands from Anny, reduced to a short linear code.

Each is in its wrist's frame: fingers along +Y, the palm facing +Z, the thumb towards +X.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.rotations import frame_from, shortest_arc
from diffsurf.geometry.skinning import ancestry, bone_transforms, skin
from train.hand.quads import Quads
from train.hand.skeleton import BONE_JOINTS, BONE_NAMES, FINGERS, JOINT_NAMES, JOINT_PARENTS
from train.human.bodies import principal_shapes, random_people

CODE_SIZE = 10
_NUM_HANDS = 400
_STUMP = 0.028  # metres
_THUMB_THICKENING = 0.22  # Anny's thumb is no thicker than its fingers
_CHANGES = {
    "r-hand-scale-incr": (-0.25, 0.05),
    "r-hand-fingers-length-incr": (0.0, 0.18),
    "r-hand-fingers-diameter-incr": (0.3, 0.25),
    "r-hand-fingers-distance-incr": (0.0, 0.3),
    "measure-wrist-circ-incr": (0.0, 0.25),
}
_ANNY_BONES = ["RightHand", *(f"RightHand{finger.title()}{bone}" for finger in FINGERS for bone in (1, 2, 3))]


def build_hands() -> dict[str, Any]:
    """Rest shapes as a mean and `CODE_SIZE` directions, with skin weights and the topology."""
    import anny

    model = anny.Anny(
        rig="mixamo",
        topology="anny-notongue-quads",
        local_changes="default",
        phenotypes="all",
        skinning_method="lbs",
    ).float()
    names = [label.removeprefix("mixamorig:") for label in model.bone_labels]
    bones = [names.index(name) for name in (*_ANNY_BONES, "RightForeArm")]
    in_arm = model.dense_vertex_bone_weights[:, bones].sum(1) > 0.99
    arm = Quads(
        torch.arange(len(in_arm)), model.faces, model.texture_coordinates[model.face_texture_coordinate_indices]
    )
    arm = arm.keep(in_arm[arm.faces].all(1))
    weights = normalize(model.dense_vertex_bone_weights[arm.values][:, bones], p=1, dim=1)

    generator = torch.Generator().manual_seed(0)
    batches = []
    for _ in range(_NUM_HANDS // 100):
        people = random_people(100, generator)
        people["local_changes_kwargs"] |= {
            name: mean + deviation * torch.randn(100, generator=generator).clamp(-2.5, 2.5)
            for name, (mean, deviation) in _CHANGES.items()
        }
        output = model(**people)
        batches.append(
            _straighten(output["rest_vertices"][:, arm.values], output["rest_bone_heads"][:, bones], weights)
        )
    vertices, heads = map(torch.cat, zip(*batches, strict=True))
    # The stump is rigid, so the wrist takes over the forearm's share of the skin.
    weights = torch.cat([weights[:, :1] + weights[:, -1:], weights[:, 1:-1]], dim=1)
    joints, weights = _deepen_knuckles(_with_tips(heads, vertices, weights), vertices.mean(0), weights)
    vertices, joints = _vary_fingers(vertices, joints, weights, generator)

    # Peeling whole rings of faces from the elbow's side leaves a rim with no steps.
    hand = arm._replace(values=torch.arange(len(weights)))
    while vertices[:, hand.values[hand.rim()], 1].mean() < -_STUMP:
        hand = hand.keep(~torch.isin(hand.faces, hand.rim()).any(1))
    vertices, weights, rim = vertices[:, hand.values], weights[hand.values], hand.rim()
    vertices[:, rim, 1] = vertices[:, rim, 1].amin(1, keepdim=True)
    sizes = [len(weights), len(JOINT_NAMES)]
    shapes, joints = principal_shapes(torch.cat([vertices, joints], dim=1), CODE_SIZE)[0].split(sizes, dim=1)

    hand = hand._replace(values=torch.cat([shapes.transpose(0, 1).flatten(1), weights], dim=1))
    hand = hand.capped(uv_centre=(0.3, 0.05), uv_radius=0.025).subdivided()
    shapes, weights = hand.values.split([3 * (1 + CODE_SIZE), len(BONE_NAMES)], dim=1)
    faces, uv, uv_faces = hand.triangles()
    return {
        "vertices": shapes.unflatten(1, (-1, 3)).transpose(0, 1).contiguous(),
        "joints": joints.contiguous(),
        "skin_weights": weights.contiguous(),
        "faces": faces,
        "uv": uv,
        "uv_faces": uv_faces,
    }


def _straighten(vertices: Tensor, heads: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Vertices and the hand's bone heads in the wrist's frame, with the forearm turned in line with the hand."""
    wrist = heads[:, :1]
    index, middle, pinky = (heads[:, BONE_NAMES.index(f"{name}_mcp")] for name in ("index", "middle", "pinky"))
    along, across, _ = frame_from(middle - wrist[:, 0], index - pinky).unbind(-1)
    axes = frame_from(across, along)
    vertices, heads = (vertices - wrist) @ axes, (heads - wrist) @ axes
    turns = torch.eye(3).repeat(*heads.shape[:2], 1, 1)
    turns[:, -1] = shortest_arc(heads[:, -1], torch.tensor([0.0, -1, 0]))
    origin = torch.zeros_like(heads)
    return skin(vertices, bone_transforms(turns, origin, origin), weights), heads[:, :-1]


def _with_tips(heads: Tensor, vertices: Tensor, weights: Tensor) -> Tensor:
    """All 21 joints. A tip lies just under the skin at the end of its finger, where trackers put it."""
    joints = heads.new_zeros(len(heads), len(JOINT_NAMES), 3)
    joints[:, BONE_JOINTS] = heads
    for last in range(3, len(BONE_NAMES), 3):
        skin_points = vertices[:, weights[:, last] > 0.9]
        reach = (skin_points - heads[:, last, None]).norm(dim=-1).mean(0)
        joints[:, BONE_JOINTS[last] + 1] = skin_points[:, reach > 0.85 * reach.max()].mean(1)
    return joints


def _deepen_knuckles(joints: Tensor, vertices: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Move each finger's first joint back into the palm, and its skin weights with it.

    Anny's fingers hinge at the web. Real ones, and trackers' landmarks, hinge a centimetre before it.
    """
    first = torch.arange(1, len(JOINT_NAMES), 4)
    along = normalize(joints[:, first + 1] - joints[:, first], dim=-1)
    along[:, 1:] = normalize(joints[:, first[1:]], dim=-1)
    size = joints[:, JOINT_NAMES.index("middle_mcp"), 1, None, None]
    joints = joints.index_add(1, first, -torch.tensor([0.08, 0.12, 0.1, 0.1, 0.09])[:, None] * size * along)

    offsets, along = vertices[:, None] - joints[:, first[1:]].mean(0), along[:, 1:].mean(0)
    past = (offsets * along).sum(-1)
    nearness = (-((offsets - past[..., None] * along)[..., 0] / 0.012).square()).softmax(1)
    gained = weights[:, :1] * nearness * torch.sigmoid((past - 0.003) / 0.0045)
    weights = weights.index_add(1, torch.arange(4, len(BONE_NAMES), 3), gained)
    weights[:, 0] -= gained.sum(1)
    return joints, weights


def _vary_fingers(
    vertices: Tensor, joints: Tensor, weights: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Stretch whole fingers and like bones across fingers: Anny's sliders move all fingers together."""
    count = len(joints)
    by_finger = torch.tensor([0.04, 0.02, 0.015, 0.02, 0.04])[:, None] * torch.randn(count, 5, 1, generator=generator)
    by_level = torch.tensor([0.015, 0.04, 0.035, 0.04]) * torch.randn(count, 1, 4, generator=generator)
    growth = torch.nn.functional.pad((by_finger * torch.tensor([0, 1, 1, 1]) + by_level).flatten(1), (1, 0))
    segments = joints - joints[:, [max(parent, 0) for parent in JOINT_PARENTS]]
    moved = joints + ancestry(JOINT_PARENTS) @ (growth[..., None] * segments)

    ends = [JOINT_NAMES.index("middle_mcp"), *(joint + 1 for joint in BONE_JOINTS[1:])]
    axes = normalize(segments[:, ends], dim=-1)
    lengthwise = axes[..., None] * axes[..., None, :]
    stretches = torch.eye(3) + growth[:, ends, None, None] * lengthwise
    stretches[:, 2:4] += _THUMB_THICKENING * (torch.eye(3) - lengthwise[:, 2:4])
    return skin(vertices, bone_transforms(stretches, joints[:, BONE_JOINTS], moved[:, BONE_JOINTS]), weights), moved
