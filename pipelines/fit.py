"""Raising one person's hand with a control point. Run this file, or load it with `custom_pipeline=`."""

import torch

import diffsurf
from diffsurf import DiffSurfFitPipeline

if __name__ == "__main__":
    pipe = diffsurf.DiffSurfPipeline.from_pretrained("human")
    person = pipe(generator=torch.Generator().manual_seed(0))
    head = person.joints[0, person.joint_names.index("head")]
    above = {"left_wrist": [head[0] + 0.25, head[1] + 0.25, head[2]]}
    edited = DiffSurfFitPipeline.from_pipe(pipe)(person.vertices[0], control_points=above)
    print(f"The wrist is {1000 * edited.misses['left_wrist'][0]:.1f} mm from its control point.")
    edited.meshes[0].export("raised_hand.glb")
