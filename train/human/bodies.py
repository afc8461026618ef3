"""Adult bodies from Anny, reduced to a short linear code."""

from typing import Any

import roma
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.rotations import shortest_arc
from diffsurf.geometry.skinning import bone_transforms, chain_rotations, pose_heads, skin
from train.human.skeleton import JOINT_BONES, JOINT_NAMES, SIDES

BODY_SIZE = 20
NUM_BODIES = 3000
_Y_UP = torch.tensor([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_MIRROR = torch.tensor([-1.0, 1, 1])

# Means and standard deviations of Anny's local changes, which run from -1 to 1. "?" is both sides at once.
# Anny's own arms and thighs are short for its height.
_PROPORTIONS = {
    "measure-upperarm-length-incr": (0.3, 0.3),
    "measure-lowerarm-length-incr": (0.25, 0.3),
    "measure-upperleg-height-incr": (0.2, 0.22),
    "measure-lowerleg-height-incr": (-0.15, 0.25),
    "measure-shoulder-dist-incr": (0.0, 0.4),
    "measure-napetowaist-dist-incr": (-0.1, 0.2),
    "measure-waisttohip-dist-incr": (-0.1, 0.2),
    "measure-neck-height-incr": (0.0, 0.3),
    "hip-scale-horiz-incr": (0.0, 0.25),
    "torso-scale-horiz-incr": (0.0, 0.2),
    "torso-scale-depth-incr": (0.0, 0.2),
    "buttocks-volume-incr": (0.0, 0.25),
    "?-hand-scale-incr": (0.0, 0.2),
    "?-foot-scale-incr": (0.0, 0.2),
}
# Anny's weight slider stops at a modest size, so heavier bodies get these as well.
_GIRTHS = {
    "measure-waist-circ-incr": 1.0,
    "measure-hips-circ-incr": 0.5,
    "measure-thigh-circ-incr": 0.4,
    "measure-neck-circ-incr": 0.5,
    "torso-scale-depth-incr": 0.4,
    "stomach-pregnant-incr": 0.3,
    "head-fat-incr": 0.6,
    "?-upperarm-fat-incr": 0.8,
    "?-lowerarm-fat-incr": 0.5,
    "?-upperleg-fat-incr": 0.7,
    "?-lowerleg-fat-incr": 0.5,
}
# Flexion of the three bones of each finger in a relaxed hand, in degrees.
_RELAXED_FINGERS = {"Index": (8, 16, 8), "Middle": (10, 20, 10), "Ring": (13, 24, 10), "Pinky": (15, 24, 10)}


def build_bodies() -> dict[str, Any]:
    """Rest shapes as a mean and `BODY_SIZE` directions, the codes of sampled bodies, the rig and the topology."""
    import anny

    model = anny.Anny(
        rig="mixamo",
        topology="anny-notongue",
        local_changes="default",
        phenotypes="all",
        skinning_method="lbs",
    ).float()
    names = [label.removeprefix("mixamorig:") for label in model.bone_labels]
    parents = [int(parent) for parent in model.bone_parents]
    opposite_bones = [names.index(_opposite(name)) for name in names]
    template = model.template_vertices @ _Y_UP.T
    opposite_vertices = KDTree(template.numpy()).query((template * _MIRROR).numpy())[1]
    # The rig is a few millimetres off symmetry, and the data should have none of that.
    weights = model.dense_vertex_bone_weights
    weights = (weights + weights[opposite_vertices][:, opposite_bones]) / 2
    keypoints = anny.KeypointsRegressor.coco(model)

    generator = torch.Generator().manual_seed(0)
    bodies = []
    for _ in range(NUM_BODIES // 100):
        output = model(**random_people(100, generator))
        vertices, heads = output["rest_vertices"] @ _Y_UP.T, output["rest_bone_heads"] @ _Y_UP.T
        heads = (heads + heads[:, opposite_bones] * _MIRROR) / 2
        marks = dict(zip(keypoints.labels, (keypoints.regression_weights @ vertices).unbind(1), strict=True))
        marks["head_top"] = vertices[:, template[:, 1].argmax()]
        joints = _place_joints(dict(zip(names, heads.unbind(1), strict=True)), marks)
        heads[:, names.index("Head")] = joints[:, JOINT_NAMES.index("head")]
        bodies.append(torch.cat([vertices, joints, heads], dim=1) - joints[:, :1])

    sizes = [len(template), len(JOINT_NAMES), len(names)]
    shapes, codes = principal_shapes(torch.cat(bodies), BODY_SIZE)
    vertices, joints, heads = shapes.split(sizes, dim=1)
    curl = chain_rotations(_relaxed_hands(names, heads[0]), parents)
    curled_heads = pose_heads(curl, heads, parents)
    return {
        "vertices": skin(vertices, bone_transforms(curl.expand(len(heads), -1, 3, 3), heads, curled_heads), weights),
        "joints": joints.clone(),
        "bone_heads": curled_heads,
        "bone_names": names,
        "bone_parents": parents,
        "skin_weights": weights,
        "codes": codes,
        "faces": model.faces,
        "uv": model.texture_coordinates,
        "uv_faces": model.face_texture_coordinate_indices,
    }


def _opposite(name: str) -> str:
    for this, other in (("Left", "Right"), ("left", "right")):
        if this in name or other in name:
            return name.replace(this, other) if this in name else name.replace(other, this)
    return name


def random_people(count: int, generator: torch.Generator) -> dict[str, dict[str, Tensor]]:
    def uniform(low: float = 0.0, high: float = 1.0) -> Tensor:
        return low + (high - low) * torch.rand(count, generator=generator)

    def normal(mean: float, deviation: float) -> Tensor:
        return mean + deviation * torch.randn(count, generator=generator).clamp(-2.5, 2.5)

    phenotypes = {
        "gender": (uniform().round() - 0.25 * uniform() ** 2).abs(),
        "age": uniform(0.77, 0.9),  # from 20 years up, by Anny's calibration
        "muscle": normal(0.5, 0.2),
        "weight": uniform(0.25, 1.0),
        "height": normal(0.38, 0.08),
        "proportions": uniform(),
        "cupsize": normal(0.45, 0.15),
        "firmness": uniform(0.4, 0.8),
        **{name: uniform(0.01) ** 2 for name in ("african", "asian", "caucasian")},
    }
    heaviness = (phenotypes["weight"] - 0.65).clamp(min=0) / 0.35 * uniform()
    changes = {name: normal(*moments) for name, moments in _PROPORTIONS.items()}
    changes |= {name: changes.get(name, 0) + share * heaviness for name, share in _GIRTHS.items()}
    return {
        "phenotype_kwargs": {name: value.clamp(0, 1) for name, value in phenotypes.items()},
        "local_changes_kwargs": {name.replace("?", side): value for name, value in changes.items() for side in "lr"},
    }


def _place_joints(heads: dict[str, Tensor], marks: dict[str, Tensor]) -> Tensor:
    """Joints sit at the head of their bone, except those that are marks on the skin or lie between others."""
    places = {name: heads[bone] for name, bone in JOINT_BONES.items()}
    places |= {name: marks[name] for name in ("nose", "head_top")}
    for side in SIDES:
        places |= {f"{side}_{name}": marks[f"{side}_{name}"] for name in ("eye", "ear", "heel")}
        places |= {f"{side}_{name}": heads[f"{side.title()}Hand{name.title()}1"] for name in ("index", "pinky")}
        places[f"{side}_toe"] = marks[f"{side}_big_toe"]
    places["pelvis"] = (places["left_hip"] + places["right_hip"]) / 2
    # The rig's head bone starts level with the jaw, and the skull's base is nearer the ears.
    places["head"] = torch.lerp(heads["Head"], (marks["left_ear"] + marks["right_ear"]) / 2, 0.55)
    return torch.stack([(places[name] + places[_opposite(name)] * _MIRROR) / 2 for name in JOINT_NAMES], dim=1)


def principal_shapes(bodies: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The mean and the main directions of (B, P, 3) bodies, and each body's code in standard deviations."""
    mean = bodies.mean(0, keepdim=True)
    centred = (bodies - mean).flatten(1)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        codes = torch.svd_lowrank(centred, q=2 * size, niter=4)[0][:, :size] * len(bodies) ** 0.5
    return torch.cat([mean, (codes.T @ centred / len(bodies)).view(size, -1, 3)]), codes


def _relaxed_hands(names: list[str], heads: Tensor) -> Tensor:
    """Local rotations that close and curl the fingers, which Anny's rest pose splays."""
    local = torch.eye(3).repeat(len(names), 1, 1)
    for side, sign in (("Left", 1), ("Right", -1)):
        first = {finger: names.index(f"{side}Hand{finger}1") for finger in (*_RELAXED_FINGERS, "Thumb")}
        along = {finger: normalize(heads[bone + 1] - heads[bone], dim=0) for finger, bone in first.items()}
        across = normalize(heads[first["Pinky"]] - heads[first["Index"]], dim=0) * sign
        for finger, angles in _RELAXED_FINGERS.items():
            hinge = normalize(across - across.dot(along[finger]) * along[finger], dim=0)
            bones = slice(first[finger], first[finger] + 3)
            local[bones] = roma.rotvec_to_rotmat(torch.tensor(angles).deg2rad()[:, None] * hinge)
            closing = shortest_arc(along[finger], torch.lerp(along[finger], along["Middle"], 0.55))
            local[first[finger]] = closing @ local[first[finger]]
        local[first["Thumb"]] = shortest_arc(along["Thumb"], torch.lerp(along["Thumb"], along["Index"], 0.3))
    return local
