"""`diffsurf pose`"""

from pathlib import Path
from typing import Annotated, Any

import tyro

from diffsurf.cli.options import Body, Model, Output, Reading, batch_sizes, tell_misses
from diffsurf.errors import InputError


def pose(
    joints: Path,
    /,
    output: Output,
    model: Model,
    who: Body,
    reading: Reading,
    frame: int | None = None,
    tolerance: float | None = None,
    samples: Annotated[int | None, tyro.conf.arg(aliases=["-n"])] = None,
    bodies: int | None = None,
    guidance: float = 0.0,
    rig: bool = False,
) -> None:
    """Turn joints into a mesh.

    Args:
        joints: Named joints as JSON, or any file that `animate` reads.
        frame: Which frame of a clip, counted from 0.
        tolerance: The joints' error in metres: 0.01 for a person by default. At 0 they are met.
        samples: Write this many varied answers in place of the steady one.
        bodies: Write the pose in this many bodies, of other heights and proportions.
        guidance: The scale of classifier-free guidance.
        rig: Write the body with its skeleton and skin weights.
    """
    if bodies is not None and (samples is not None or who.body is not None or guidance):
        raise InputError("--bodies does not go with --samples, --body or --guidance")
    count = next((each for each in (samples, bodies) if each is not None), 1)
    sizes = batch_sizes("-n" if bodies is None else "--bodies", count)
    rigged = output.wants_rig(rig, count)
    output.spare(joints, who.body)

    from diffsurf import DiffSurfPosePipeline

    pipeline = model.load(DiffSurfPosePipeline)
    motion = reading.read(joints, pipeline.joint_names)
    if frame is None and motion.num_frames > 1:
        raise InputError(
            f"{joints} has {motion.num_frames:,} frames: choose one with --frame, or use `diffsurf animate`"
        )
    motion = motion.frame(frame or 0)
    shared: dict[str, Any] = {
        "tolerance": tolerance,
        "generator": model.generator(),
        "num_inference_steps": model.steps,
    }
    body, misses = who.keywords(), dict[Any, Any]()

    def batch(size: int) -> Any:
        if bodies is None:
            result = pipeline(motion, num_samples=samples and size, guidance_scale=guidance, **body, **shared)
        else:
            result = pipeline.vary_body(motion, size, height=who.height, **shared)
        misses.update({name: each.max(initial=misses.get(name, 0)) for name, each in result.misses.items()})
        return result

    if rigged:
        output.write_character(pipeline.to_character(batch(1), fingers=motion.fingers))
    else:
        output.write(map(batch, sizes), count)
    tell_misses(misses, beyond=0.05 * pipeline.transformer.config.unit + 3 * (tolerance or 0))
