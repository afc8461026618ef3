"""`diffsurf morph`"""

from pathlib import Path

from diffsurf.cli.options import Count, Model, Output
from diffsurf.errors import InputError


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
) -> None:
    """Morph one surface into another. A .glb or .gif is animated.

    Args:
        a: A mesh of the model's topology, or a whole number: the seed of a random surface.
        b: The same kind of thing as A.
        frames: How many steps, both ends included.
        start: Where to begin, with 0 at A and 1 at B. From -1 to 2, to extrapolate.
        stop: Where to end.
        fps: Frames a second.
    """
    output.check(frames, fps=fps)
    is_seed = [end.isdecimal() and not Path(end).exists() for end in (a, b)]
    if is_seed[0] != is_seed[1]:
        raise InputError("A and B must both be meshes or both be seeds")

    import numpy as np

    from diffsurf import DiffSurfMorphPipeline, DiffSurfPipeline
    from diffsurf.formats import read_vertices
    from diffsurf.pipelines.inputs import count

    pipeline = model.load(DiffSurfMorphPipeline)
    sampler = DiffSurfPipeline.from_pipe(pipeline)
    first, last = (
        np.asarray(sampler(generator=Model(seed=int(end)).generator()).latents) if is_seed[0] else read_vertices(end)
        for end in (a, b)
    )
    weights = np.linspace(start, stop, count("--frames", frames))
    output.write([pipeline(first, last, weights=weights, num_inference_steps=model.steps)], frames, fps=fps)
