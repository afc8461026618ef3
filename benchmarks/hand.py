"""The hand model on poses whose labels it never saw: `python -m benchmarks.hand`."""

from pathlib import Path

import roma
import torch
import tyro

from diffsurf import DiffSurfPosePipeline, metrics
from diffsurf.geometry.frames import Frame
from train.hand.skeleton import JOINT_NAMES, WRIST_AND_TIPS
from train.hand.source import DEFAULT_POSES, HandSource
from train.human.motion import Split


def main(model: str = "hand", data: Path = DEFAULT_POSES, split: Split = "test", count: int = 1000) -> None:
    """Rebuild random hands, each in a random frame, from joints met at zero tolerance."""
    torch.manual_seed(0)
    examples = HandSource(data, split).draw(count, torch.default_generator)
    world = Frame(roma.random_rotmat(count), torch.randn(count, 3))
    vertices, joints = world.apply(examples.vertices), world.apply(examples.attributes.joints)
    pipeline = DiffSurfPosePipeline.from_pretrained(model)

    for title, names in (("21 joints", JOINT_NAMES), ("wrist and five fingertips", WRIST_AND_TIPS)):
        result = pipeline({name: joints[:, JOINT_NAMES.index(name)] for name in names}, tolerance=0)
        line = f"{title}: vertices {1000 * metrics.mean_distance(torch.from_numpy(result.vertices), vertices):.2f} mm"
        if hidden := [joint for joint, name in enumerate(JOINT_NAMES) if name not in names]:
            error = metrics.mean_distance(torch.from_numpy(result.joints)[:, hidden], joints[:, hidden])
            line += f", hidden joints {1000 * error:.2f} mm"
        print(line)


if __name__ == "__main__":
    tyro.cli(main)
