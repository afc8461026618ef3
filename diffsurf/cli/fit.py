"""`diffsurf fit`"""

from pathlib import Path
from typing import Literal

from diffsurf.cli.options import Model, Output, tell, tell_misses


def fit(
    mesh: Path | None = None,
    /,
    *,
    output: Output,
    model: Model,
    points: Path | None = None,
    keypoints: Path | None = None,
    camera: Path | None = None,
    joints: Path | None = None,
    method: Literal["direct", "sds"] = "direct",
    rig: bool = False,
) -> None:
    """Refine a mesh, or fit a surface to control points or 2D keypoints.

    Args:
        mesh: A mesh of the model's topology, to refine or to start from.
        points: Control points as JSON, from a joint's name or a vertex's index to [x, y, z] in metres.
        keypoints: 2D keypoints as JSON, from a joint's name to [x, y] or [x, y, confidence] in pixels.
        camera: A 3 x 4 projection or 3 x 3 intrinsics, as JSON rows. By default the camera is estimated.
        joints: Another method's 3D joints to start from, as named JSON in metres.
        method: sds is the paper's score distillation.
        rig: Write the body with its skeleton and skin weights.
    """
    from diffsurf.formats import read_vertices
    from diffsurf.formats.named_points import read_named_points
    from diffsurf.formats.small_json import read_json

    output.wants_rig(rig, 1)
    output.spare(mesh)
    vertices = None if mesh is None else read_vertices(mesh)

    import numpy as np

    from diffsurf import DiffSurfFitPipeline

    pipeline = model.load(DiffSurfFitPipeline)
    controls, pixels, initial = (
        None if path is None else read_named_points(path, pipeline.joint_names) for path in (points, keypoints, joints)
    )
    result = pipeline(
        vertices,
        control_points=controls,
        keypoints_2d=pixels,
        camera=None if camera is None else read_json(camera),
        initial_joints=initial,
        method=method,
        generator=model.generator(),
        num_inference_steps=model.steps,
    )
    tell_misses({key: result.misses[key] for key in controls or ()}, beyond=0.01 * pipeline.transformer.config.unit)
    if distances := [each for key, each in result.misses.items() if key not in (controls or ())]:
        tell(f"The keypoints are {np.nanmean(distances):.1f} pixels from their joints on average.")
    if output.wants_rig(rig, len(result)):
        output.write_character(pipeline.to_character(result))
    else:
        output.write([result], len(result))
