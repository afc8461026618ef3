"""`diffsurf morph`"""

from pathlib import Path

from diffsurf.cli.options import Count, Model, Output
from diffsurf.errors import InputError

_FRAMES_AT_A_TIME = 512


def morph(
    a: str,
    b: str,
    /,
    output: Output,
    model: Model,
    frames: Count = 30,
    start: float = 0.0,
    stop: float = 1.0,
    fps: float = 15.0,
    label: tuple[str, ...] = (),
) -> None:
    """Morph one surface into another. A .gif is animated, and so is a .glb, except of objects.

    Args:
        a: A mesh of the model's topology, or a whole number: the seed of a random surface.
        b: The same kind of thing as A.
        frames: How many steps, both ends included.
        start: Where to begin, with 0 at A and 1 at B. From -1 to 2, to extrapolate.
        stop: Where to end.
        fps: Frames a second.
        label: With seeds: a class for both ends, or one for each.
    """
    output.check(frames, fps=fps)
    is_seed = [end.isdecimal() and not Path(end).exists() for end in (a, b)]
    if is_seed[0] != is_seed[1]:
        raise InputError("A and B must both be meshes or both be seeds")
    if len(label) > 2:
        raise InputError("--label takes one class, or one for each end")
    output.spare(Path(a), Path(b))

    import numpy as np

    from diffsurf import DiffSurfMorphPipeline, DiffSurfPipeline
    from diffsurf.formats import read_vertices
    from diffsurf.pipelines.coarse import chunks_of
    from diffsurf.pipelines.inputs import count, number
    from diffsurf.pipelines.morph import WEIGHT_RANGE

    pipeline = model.load(DiffSurfMorphPipeline)
    sampler = DiffSurfPipeline.from_pipe(pipeline)
    first, last = (
        np.asarray(sampler(generator=Model(seed=int(end)).generator()).latents) if is_seed[0] else read_vertices(end)
        for end in (a, b)
    )
    ends = number("--start", start, *WEIGHT_RANGE), number("--stop", stop, *WEIGHT_RANGE)
    weights, labels = np.linspace(*ends, count("--frames", frames)), (label[0], label[-1]) if label else None
    results = (
        pipeline(first, last, weights=weights[rows], class_label=labels, num_inference_steps=model.steps)
        for rows in chunks_of(frames, _FRAMES_AT_A_TIME)
    )
    output.write((batch for result in results for batch in result.batches()), frames, fps=fps)
