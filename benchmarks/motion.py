"""How faithfully, smoothly and quickly clips become characters."""

import numpy as np
import roma
import torch
import tyro
from scipy.interpolate import CubicSpline

from benchmarks.common import header, ids_of, limb_lengths, millimetres, people, row, seeded
from diffsurf import DiffSurfAnimatePipeline, DiffSurfPosePipeline
from diffsurf.character import Character
from diffsurf.formats.motion import read_motion
from diffsurf.motion import Motion
from train.human.motion import FPS, Split, read_clips
from train.human.skeleton import COCO_JOINTS, JOINT_NAMES, JOINT_PARENTS, THIRTEEN_JOINTS, both_sides
from train.human.source import DEFAULT_MOTION

_LIMB_ENDS = both_sides("elbow", "wrist", "knee", "ankle")
_DATA = DEFAULT_MOTION.parent


def limb_angles(motion: Motion, joints: np.ndarray) -> np.ndarray:
    """(F, 8) degrees between the input's limbs and the result's."""
    angles = []
    for name, end in zip(_LIMB_ENDS, ids_of(_LIMB_ENDS), strict=True):
        given, found = (
            motion.joints[name] - motion.joints[JOINT_NAMES[JOINT_PARENTS[end]]],
            joints[:, end] - joints[:, JOINT_PARENTS[end]],
        )
        angles.append(np.arctan2(np.linalg.norm(np.cross(given, found), axis=-1), (given * found).sum(-1)))
    return np.degrees(np.stack(angles, axis=1))


def foot_slide(motion: Motion, joints: np.ndarray) -> float:
    """How much faster than the input's a planted ankle moves, in metres a second."""
    names = both_sides("ankle")
    given = np.stack([motion.joints[name] for name in names], axis=1)
    speeds, found = (
        np.linalg.norm(np.diff(each[..., [0, 2]], axis=0), axis=-1) * (motion.fps or 30)
        for each in (given, joints[:, ids_of(names)])
    )
    planted = speeds < 0.1
    return float((found - speeds)[planted].mean()) if planted.any() else np.nan


def largest_turn(character: Character) -> float:
    """Degrees, of any bone against its parent from one frame to the next, past an opening T-pose."""
    cosines = np.abs((character.rotations[2:] * character.rotations[1:-1]).sum(-1))
    return float(np.degrees(2 * np.arccos(cosines.clip(max=1).min(initial=1))))


def real_files(animate: DiffSurfAnimatePipeline) -> None:
    pose = DiffSurfPosePipeline.from_pipe(animate)
    header(
        "file",
        "limb direction",
        "limb-length variation",
        "added foot slide",
        "lowest vertex",
        "largest turn a frame",
        "skinned against generated",
    )
    for path in [*sorted(_DATA.glob("bvh/*.bvh")), *sorted(_DATA.glob("keypoints/trc/*.trc"))]:
        motion = read_motion(path)
        character = animate(motion)
        joints = character.joints()
        lengths = limb_lengths(torch.from_numpy(joints))
        some = character.surfaces(slice(None, None, max(1, len(character) // 24)))
        generated = [pose(motion.frame(index)) for index in range(0, len(character), -(-len(character) // 4))]
        skinning = np.mean([millimetres(pose.to_character(each).vertices(), each.vertices) for each in generated])
        row(
            path.name,
            f"{np.nanmean(limb_angles(motion, joints)):.1f}°",
            f"{(lengths / lengths.mean(0) - 1).abs().max():.2%}",
            f"{1000 * foot_slide(motion, joints):.0f} mm/s",
            f"{1000 * some.vertices[..., 1].min():.0f} mm",
            f"{largest_turn(character):.0f}°",
            f"{skinning:.1f} mm",
        )


def held_out_clips(split: Split, count: int) -> list[np.ndarray]:
    """True joints (F, J, 3) at 30 fps, each clip on a body of its own. They are spread evenly over the split."""
    source, generator = people(split), seeded()
    clips = [clip for clip in read_clips(DEFAULT_MOTION, split) if len(clip.root_positions) >= 2 * FPS]
    results = []
    for index in np.linspace(0, len(clips) - 1, count).round().astype(int):
        poses, roots = source.retargeter.retarget([clips[index]])[:100], clips[index].root_positions[:100]
        times = np.arange(3 * len(poses) - 2) / 3
        poses, roots = (
            torch.from_numpy(CubicSpline(np.arange(len(each)), each.numpy())(times)).float() for each in (poses, roots)
        )
        codes = source.draw_codes(1, generator).expand(len(poses), -1)
        results.append(
            (source.poser.pose(roma.special_procrustes(poses), codes, torch.arange(1))[1] + roots[:, None]).numpy()
        )
    return results


def noisy_clips(animate: DiffSurfAnimatePipeline, split: Split, count: int) -> None:
    clips, random = held_out_clips(split, count), np.random.default_rng(0)
    header("20 mm of noise an axis, 30 fps", "joint error", "acceleration error, over the input's")
    for label, names in (("13 joints", THIRTEEN_JOINTS), ("COCO's 17", COCO_JOINTS), ("all 35", JOINT_NAMES)):
        errors, accelerations = [], []
        for clip in clips:
            truth = clip[:, ids_of(names)]
            noisy = truth + 0.02 * random.standard_normal(truth.shape)
            found = animate(dict(zip(names, noisy.transpose(1, 0, 2), strict=True)), fps=30).joints()[:, ids_of(names)]
            errors.append(np.linalg.norm(found - truth, axis=-1))
            accelerations.append(
                [np.linalg.norm(np.diff(each - truth, 2, axis=0), axis=-1).sum() for each in (found, noisy)]
            )
        ours, theirs = np.sum(accelerations, axis=0)
        row(label, f"{1000 * np.concatenate(errors).mean():.1f} mm", f"{ours / theirs:.3f}")


def main(model: str = "human", split: Split = "test", count: int = 24) -> None:
    """Tune on `--split validation` only. `count` clips are given noise."""
    animate = DiffSurfAnimatePipeline.from_pretrained(model)
    animate.set_progress_bar_config(disable=True)
    real_files(animate)
    noisy_clips(animate, split, count)


if __name__ == "__main__":
    tyro.cli(main)
