"""`diffsurf generate`"""

from pathlib import Path
from typing import Any

from diffsurf.cli.options import Body, Count, Model, Output, batch_sizes, tell


def generate(
    output: Output,
    model: Model,
    who: Body,
    count: Count = 8,
    label: str | None = None,
    landmarks: Path | None = None,
    rig: bool = False,
) -> None:
    """Generate random surfaces.

    Args:
        count: How many.
        label: A class, for a model that has labels.
        landmarks: For objects: a JSON file of landmarks by name, and the places to move them to.
        rig: Write one body with its skeleton and skin weights. Needs -n 1.
    """
    sizes = batch_sizes("-n", count)
    rigged = output.wants_rig(rig, count)
    output.spare(who.body, landmarks)
    body = who.keywords()

    from diffsurf import DiffSurfLandmarkPipeline, DiffSurfPipeline
    from diffsurf.formats.named_points import read_named_points

    pipeline, generator = model.load(DiffSurfPipeline), model.generator()
    edit = None if landmarks is None else DiffSurfLandmarkPipeline.from_pipe(pipeline)
    places = {} if landmarks is None else read_named_points(landmarks, pipeline.joint_names)

    def batch(size: int) -> Any:
        result = pipeline(size, generator=generator, num_inference_steps=model.steps, class_label=label, **body)
        if edit is not None:
            result = edit(result, places)
            for name, misses in result.misses.items():
                if misses.max() > 0.02:
                    tell(f"{name} was missed by {misses.max():.2f}: objects stay centred, upright and on the floor.")
        return result

    if rigged:
        output.write_character(pipeline.to_character(batch(1)))
    else:
        output.write((each for size in sizes for each in batch(size).batches()), count)
