"""An animated morph between two people. Run this file, or load it with `custom_pipeline=`."""

import torch

import diffsurf
from diffsurf import DiffSurfMorphPipeline
from diffsurf.formats import write_surfaces

if __name__ == "__main__":
    pipe = diffsurf.DiffSurfPipeline.from_pretrained("human")
    first, last = pipe(batch_size=2, generator=torch.Generator().manual_seed(0)).vertices
    frames = DiffSurfMorphPipeline.from_pipe(pipe)(first, last, num_frames=24)
    write_surfaces([frames], "morph.glb", count=len(frames), fps=12)
