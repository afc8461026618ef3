"""The files and variables that the manual's snippets take for granted."""

import json
import shutil

import numpy as np

from diffsurf import DiffSurfPipeline
from diffsurf.bundled import BUNDLED
from diffsurf.formats import write_surfaces
from tests import made_photos
from tests.motion_files import COCO_NAMES, bvh_text, coco_walk, trc_text, walk
from tests.support import seeded
from train.human.skeleton import FIVE_POINTS


def make_files(folder, human):
    person = made_photos.person_in_view(human)
    joints = dict(zip(person.joint_names, person.joints[0], strict=True))
    pixels = {name: made_photos.pixels_of(joints[name]).tolist() for name in COCO_NAMES}
    tracks, _ = walk(6)
    documents = {
        "joints.json": {name: joints[name].tolist() for name in FIVE_POINTS},
        "landmarks.json": {"top_front_left": [0.6, 0.5, 0.3]},
        "points.json": {"left_wrist": [0.3, 1.2, 0.3]},
        "other_method.json": {name: (joints[name] * (1, -1, -1)).tolist() for name in COCO_NAMES},
        "pixels.json": pixels,
        "photo_keypoints.json": pixels,
        "intrinsics.json": [[800, 0, 320], [0, 800, 240], [0, 0, 1]],
        **{f"openpose_frames/{frame}.json": pixels for frame in range(3)},
    }
    texts = {name: json.dumps(document) for name, document in documents.items()} | {
        "dance.bvh": bvh_text(frames=260),
        "walk.bvh": bvh_text(frames=40),
        "trial.trc": trc_text({name: 1000 * tracks[name] for name in COCO_NAMES}),
    }
    for name in ("openpose_frames", "amass"):
        (folder / name).mkdir()
    for name, text in texts.items():
        (folder / name).write_text(text)
    np.save(folder / "joints.npy", coco_walk(4))
    for seed, name in enumerate(("a.obj", "b.obj", "noisy.obj")):
        write_surfaces([human(generator=seeded(seed))], folder / name, count=1)
    made_photos.photo_of(person).save(folder / "photo.jpg", quality=95)
    made_photos.photo_of(person, [(-0.9, 0, 0), (0.6, 0.2, -1.5)]).save(folder / "group.jpg", quality=95)
    made_photos.hand_held_up(DiffSurfPipeline.from_pretrained("hand"))[0].save(folder / "hand.jpg", quality=95)
    shutil.copytree(BUNDLED / "hand", folder / "runs" / "my_faces" / "pipeline")


def make_variables(human):
    person, hand = human(generator=seeded()), DiffSurfPipeline.from_pretrained("hand")(generator=seeded())
    return {
        "pipe": human,
        "character": human.to_character(person),
        "array": coco_walk(4),
        "landmarks": hand.joints[0],
        "left_landmarks": hand.joints[0] * (-1, 1, 1),
        "faces": hand.faces,
        "batches": [hand.vertices],
        "regressor": np.eye(2, hand.vertices.shape[1]),
        "names": ["root", "tip"],
        "parents": [-1, 0],
    }
