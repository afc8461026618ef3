"""The person in a photo. Run this file with a photo's path, or load it with `custom_pipeline=`."""

import sys

from diffsurf import DiffSurfImagePipeline

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python pipelines/image.py PHOTO")
    result = DiffSurfImagePipeline.from_pretrained("human")(sys.argv[1])
    print(f"The person is about {-result.joints[0, 0, 2]:.1f} m from the camera.")
    result.meshes[0].export("recovered.glb")
    result.overlay.save("recovered.png")
