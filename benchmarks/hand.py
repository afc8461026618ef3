"""The hand model on poses whose labels it never saw: `python -m benchmarks.hand`."""

from pathlib import Path

import tyro

from benchmarks.common import in_random_frames, joints_of, millimetres, seeded
from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline
from train.hand.gestures import GESTURES, gestures_of
from train.hand.skeleton import JOINT_NAMES, WRIST_AND_TIPS
from train.hand.source import DEFAULT_POSES, HandSource
from train.human.motion import Split


def main(model: str = "hand", data: Path = DEFAULT_POSES, split: Split = "test", count: int = 1000) -> None:
    """Rebuild random hands, each in a random frame, from joints met at zero tolerance."""
    vertices, (joints, _, body), _ = in_random_frames(HandSource(data, split), count)
    pipeline = DiffSurfPosePipeline.from_pretrained(model)

    for title, names, known in (
        ("21 joints", JOINT_NAMES, None),
        ("wrist and five fingertips", WRIST_AND_TIPS, None),
        ("the same, with the hand's shape known", WRIST_AND_TIPS, body),
    ):
        result = pipeline({name: joints[:, JOINT_NAMES.index(name)] for name in names}, tolerance=0, body=known)
        line = f"{title}: vertices {millimetres(result.vertices, vertices):.2f} mm"
        if hidden := [joint for joint, name in enumerate(JOINT_NAMES) if name not in names]:
            line += f", hidden joints {millimetres(result.joints[:, hidden], joints[:, hidden]):.2f} mm"
        print(line)

    sampler = DiffSurfPipeline.from_pipe(pipeline)
    for index, label in enumerate(GESTURES):
        found = gestures_of(joints_of(sampler(200, class_label=label, generator=seeded())))
        print(f"samples labelled {label} that the rules accept: {(found == index).float().mean():.0%}")


if __name__ == "__main__":
    tyro.cli(main)
