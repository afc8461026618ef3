"""`diffsurf animate`"""

from pathlib import Path

from diffsurf.cli.options import Body, Output, Reading, tell

_ASSUMED_FPS = 30.0


def animate(
    motion: Path, /, output: Output, who: Body, reading: Reading, model: str = "human", smooth: float = 1.0
) -> None:
    """Turn a motion into a rigged, animated character.

    Args:
        motion: A BVH, TRC, NPY, NPZ, JSON or CSV file of 3D joints.
        model: A bundled name, a folder or a Hub id.
        smooth: Scales the smoothing, which follows the noise found in the clip. 0 turns it off.
    """
    output.check(1, rigged=True)
    output.spare(motion, who.body)

    from diffsurf import DiffSurfAnimatePipeline

    pipeline = DiffSurfAnimatePipeline.from_pretrained(model)
    clip = reading.read(motion, pipeline.joint_names)
    if clip.fps is None:
        tell(f"The file gives no frame rate, so {_ASSUMED_FPS:g} fps is assumed. Pass --fps to change that.")
    output.write_character(pipeline(clip, fps=clip.fps or _ASSUMED_FPS, smoothing=smooth, **who.keywords()))
