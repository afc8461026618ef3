"""`diffsurf generate`"""

from diffsurf.cli.options import Body, Count, Model, Output
from diffsurf.errors import InputError

_BATCH_SIZE = 128
_MOST = 1_000_000


def generate(
    output: Output, model: Model, who: Body, count: Count = 8, label: str | None = None, rig: bool = False
) -> None:
    """Generate random surfaces.

    Args:
        count: How many.
        label: A class, for a model that has labels.
        rig: Write one body with its skeleton and skin weights. Needs -n 1.
    """
    if not 1 <= count <= _MOST:
        raise InputError(f"-n must be from 1 to {_MOST:,}")
    rigged = output.wants_rig(rig, count)
    body = who.keywords()

    from tqdm import tqdm

    from diffsurf import DiffSurfPipeline

    pipeline, generator = model.load(DiffSurfPipeline), model.generator()
    batches = (
        pipeline(
            min(_BATCH_SIZE, count - start),
            generator=generator,
            num_inference_steps=model.steps,
            class_label=label,
            **body,
        )
        for start in tqdm(range(0, count, _BATCH_SIZE), unit="batch", delay=2, disable=None, leave=False)
    )
    if rigged:
        output.write_character(pipeline.to_character(next(batches)))
    else:
        output.write(batches, count)
