"""Random people. Run this file, or load it with `custom_pipeline=`."""

import torch

from diffsurf import DiffSurfPipeline

if __name__ == "__main__":
    pipe = DiffSurfPipeline.from_pretrained("human")
    people = pipe(batch_size=4, generator=torch.Generator().manual_seed(0))
    for index, mesh in enumerate(people.meshes):
        mesh.export(f"person_{index}.glb")
