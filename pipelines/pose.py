"""A wave, from five joints. Run this file, or load it with `custom_pipeline=`."""

from diffsurf import DiffSurfPosePipeline

if __name__ == "__main__":
    pose = DiffSurfPosePipeline.from_pretrained("human")
    joints = {
        "head": [0.0, 1.55, 0.0],
        "left_wrist": [0.45, 1.7, 0.1],
        "right_wrist": [-0.25, 0.88, 0.05],
        "left_ankle": [0.12, 0.07, 0.0],
        "right_ankle": [-0.12, 0.07, 0.0],
    }
    pose(joints, up=[0, 1, 0]).meshes[0].export("wave.glb")
