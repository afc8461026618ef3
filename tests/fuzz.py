"""A mutation fuzzer for the readers: `python -m tests.fuzz SECONDS [FIRST_SEED [SAMPLE...]]`.

A reader must give finite numbers or a short `InputError`, with no warning, and within caps on time and memory.
Each case follows from its sample's name and its seed. Copy what it finds into test_robustness_files.py.
"""

import copy
import io
import itertools
import json
import random
import re
import resource
import signal
import struct
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from diffsurf.errors import InputError
from diffsurf.formats import gltf, read_vertices, write_surfaces
from diffsurf.formats.keypoints import read_keypoints
from diffsurf.formats.motion import read_motion
from diffsurf.formats.motion.names import HUMAN_JOINT_NAMES
from diffsurf.formats.named_points import read_named_points
from diffsurf.formats.photos import open_photo
from diffsurf.surfaces import Surfaces
from tests.motion_files import COCO_NAMES, bvh_text, coco_walk, row, trc_text, walk

LONGEST_MESSAGE = 1000
_NUMBERS = [0, -1, 1, 3, 1e-320, 1e-30, 1e20, 1e38, 1e39, 1e308, -1e308, 2**31, 10**12, 10**400, np.nan, np.inf]
_VALUES = [*_NUMBERS, None, True, "", "x", "7", "\ud800", "²", "a" * 30_000, "9" * 5000, [], {}, [[]], [None], [0] * 3]
_WORDS = [*map(str, _NUMBERS), "", "x", "²", "1_0", "1e9999999", "0e999", "9" * 5000, "{", "}", '"', "\0", ",", "\n"]
_WORDS += [letter * 30_000 for letter in "a1 _-"]


def read(path):
    """The arrays in a file, by the reader that its name starts with."""
    match path.name.split("-")[0]:
        case "motion":
            motion = read_motion(path)
            tracks = (*motion.joints.values(), *motion.orientations.values(), *motion.fingers.values())
            return [*(track[~np.isnan(track)] for track in tracks), motion.fps or 0]
        case "keypoints":
            found = read_keypoints(path, image_size=(640, 480))
            frames = found.frames() if len(found.pictures) > 1 else [found.people()]
            return [point for frame in frames for person in frame for point in person.keypoints.values()]
        case "mesh":
            return [read_vertices(path)]
        case "photo":
            return [open_photo(path).image.size]
        case "points":
            return [len(read_named_points(path, HUMAN_JOINT_NAMES))]


def check(path):
    """Whether the file was read. Raises whatever a reader should not."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            arrays = read(path)
        except InputError as error:
            assert len(str(error)) < LONGEST_MESSAGE, f"a long message: {str(error)[len(str(path)) :][:40]}"
            arrays = None
    assert not caught, f"{caught[0].message} at {Path(caught[0].filename).name}:{caught[0].lineno}"
    assert all(np.isfinite(array).all() for array in arrays or ()), "not finite"
    return arrays is not None


@cache
def samples():
    return _motion_samples() | _keypoint_samples() | _mesh_samples() | _photo_samples()


def _motion_samples():
    joints = coco_walk(4).round(4)
    tracks = dict(zip(COCO_NAMES, joints.swapaxes(0, 1), strict=True))
    named = {name: track.tolist() for name, track in tracks.items()}
    header = ",".join(["time", *(f"{name}_{axis}" for name in COCO_NAMES for axis in "xyz")])
    wide = [header, *(f"{index / 30},{row(frame.ravel(), ',')}" for index, frame in enumerate(joints))]
    long = [f"{index};{name};{row(track[index], ';')}" for index in range(4) for name, track in tracks.items()]
    frames = [
        [dict(zip("xyz", track[index], strict=True), name=name) for name, track in named.items()] for index in (0, 1)
    ]
    texts = {
        "motion-rig.bvh": bvh_text(frames=3),
        "motion-markers.trc": trc_text({name: 1000 * walk(4)[0][name] for name in COCO_NAMES}),
        "motion-wide.csv": "\n".join(wide),
        "motion-long.csv": "\n".join(["frame;joint;x;y;z", *long]),
        "motion-bare.txt": "\n".join(row(frame.ravel()) for frame in joints),
        "motion-tracks.json": json.dumps(named),
        "motion-pose.json": json.dumps({name: track[0] for name, track in named.items()}),
        "motion-frames.json": json.dumps({"frames": frames}),
        "motion-array.json": json.dumps({"joints": joints.tolist(), "names": COCO_NAMES, "fps": 30, "units": "m"}),
        "points-named.json": json.dumps({"head": [0, 1.6, 0], "Left Wrist": [0.4, 1, 0], "120": [0, 1.6, 0.1]}),
    }
    return {name: text.encode() for name, text in texts.items()} | {
        "motion-array.npy": _saved(np.save, joints),
        "motion-array.npz": _saved(np.savez, joints=joints, joint_names=COCO_NAMES, fps=30, units="m"),
    }


def _keypoint_samples():
    pixels = (coco_walk(3)[..., :2] * (200, -200) + (320, 420)).round(1)
    triples = [np.column_stack([frame, np.full(17, 0.9)]) for frame in pixels]
    body25 = np.vstack([triples[0], triples[0][:8]])
    body25[[1, 8]] = body25[[[2, 5], [9, 12]]].mean(1)
    documents = {
        "openpose": {"version": 1.3, "people": [{"pose_keypoints_2d": body25.ravel().tolist()}]},
        "coco": {
            "images": [{"id": index, "file_name": f"{index}.jpg"} for index in range(3)],
            "annotations": [
                {"image_id": index, "keypoints": each.ravel().tolist()} for index, each in enumerate(triples)
            ],
        },
        "named": dict(zip(COCO_NAMES, triples[0].tolist(), strict=True)),
        "mediapipe": {"landmarks": [{"x": x / 640, "y": y / 480, "z": 0} for x, y in np.resize(pixels[0], (33, 2))]},
    }
    return {f"keypoints-{name}.json": json.dumps(document).encode() for name, document in documents.items()}


def _mesh_samples():
    box = trimesh.creation.box()
    vertices = np.stack([box.vertices, 2 * box.vertices]).astype(np.float32)
    boxes = Surfaces(
        vertices=vertices, faces=box.faces, joints=np.zeros((2, 0, 3)), joint_names=[], uv=None, uv_faces=None
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, fps in (("still.glb", None), ("morph.glb", 10), ("box.npz", None)):
            write_surfaces([boxes], Path(folder, f"mesh-{name}"), count=2, fps=fps)
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    return files | {
        "mesh-box.obj": box.export(file_type="obj").encode(),
        "mesh-binary.ply": box.export(file_type="ply"),
        "mesh-text.ply": box.export(file_type="ply", encoding="ascii"),
        "mesh-box.npy": _saved(np.save, vertices),
    }


def _photo_samples():
    image, exif = Image.radial_gradient("L").resize((12, 8)).convert("RGB"), Image.Exif()
    exif[0x0112], exif[0x8769] = 6, {0xA405: 28}  # turned, and through a 28 mm lens
    return {
        f"photo-lens.{kind}": _saved(image.save, kind, exif=exif.tobytes()) for kind in ("jpeg", "png", "webp", "tiff")
    }


def _saved(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def mutant(name, seed):
    chance, data, suffix = random.Random(f"{name} {seed}"), samples()[name], Path(name).suffix
    if chance.random() < 0.2 or name.startswith("photo") or "binary" in name:
        return _mutate_bytes(data, chance)
    mutate = {".json": _mutate_json, ".glb": _mutate_glb, ".npy": _mutate_npy, ".npz": _mutate_npz}
    return mutate.get(suffix, _mutate_text)(data, chance)


def _mutate_bytes(data, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(min(len(data), chance.choice([200, len(data)])) + 1)
        end = start + chance.choice([1, 1, 1, 2, 4, 50, len(data)])
        size = min(end - start, 4)
        data = data[:start] + chance.choice([b"", chance.randbytes(size), b"\xff" * size, bytes(size)]) + data[end:]
    return data


def _mutate_text(data, chance):
    """Replace, repeat or drop a few words or lines, or every word that is like one."""
    parts = re.split(chance.choice([r"([\s,;:]+)"] * 3 + [r"(\n)"]), data.decode("latin-1"))
    for _ in range(chance.randint(1, 3)):
        index = chance.randrange(0, min(len(parts), chance.choice([60, len(parts)])), 2)
        word = chance.choice([*_WORDS, *chance.choices(parts, k=10)])
        for place in range(index, len(parts), chance.choice([len(parts)] * 3 + [6]) if len(word) < 500 else len(parts)):
            parts[place] = word
    return "".join(parts).encode()


def _mutate_json(data, chance):
    root = [json.loads(data)]
    for _ in range(chance.randint(1, 3)):
        holder, key = root, 0
        while isinstance(holder[key], list | dict) and holder[key] and chance.random() < 0.85:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        value, action = copy.deepcopy(chance.choice(_VALUES)), chance.random()
        if action < 0.15 and holder is not root:
            del holder[key]
        elif action < 0.3 and isinstance(holder, dict):
            holder[chance.choice([str(value), "x", "name", "people", "keypoints", "fps"])] = holder.pop(key)
        else:
            holder[key] = [holder[key]] if action > 0.9 else value
    return json.dumps(root[0]).encode()


def glb_with(data, change):
    """A GLB whose JSON has been through `change`."""
    end = gltf.HEADER.size + gltf.HEADER.unpack_from(data)[3]
    text = change(data[gltf.HEADER.size : end])
    length = gltf.HEADER.size + len(text) + len(data) - end
    return gltf.HEADER.pack(b"glTF", 2, length, len(text), b"JSON") + text + data[end:]


def _mutate_glb(data, chance):
    return glb_with(data, lambda text: _mutate_json(text, chance))


def npy_with(shape, dtype="<f8", data=b""):
    """An NPY file whose header says anything."""
    header = repr({"descr": dtype, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def _mutate_npy(data, chance):
    array = np.load(io.BytesIO(data))
    if array.dtype.kind == "f" and chance.random() < 0.3:
        with np.errstate(all="ignore"):
            array.reshape(-1)[:: chance.choice([1, 3, 7, 1000])] *= float(chance.choice(_NUMBERS[:12]))
    shape = tuple(chance.choice([size] * 5 + [0, 1, -1, 10**6, 10**12, 10**30]) for size in array.shape)
    dtype = chance.choice([array.dtype.str] * 6 + ["?", "<c8", "<U1", "S4", "<M8[s]", "<f2", "V0", "O", [("a", "<f4")]])
    return npy_with(chance.choice([shape] * 4 + [shape[1:], (1, *shape)]), dtype, array.tobytes())


def _mutate_npz(data, chance):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            mutate = chance.choice([_mutate_npy, _mutate_npy, _mutate_bytes, None, None, None, None])
            new.writestr(name, mutate(old.read(name), chance) if mutate else old.read(name))
    return file.getvalue()


class TookTooLong(BaseException):
    pass


def _interrupt(*_):
    raise TookTooLong


def main(seconds, first_seed=0, *names):
    samples()
    resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
    signal.signal(signal.SIGPROF, _interrupt)
    seen, count = set(), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed, name in ((seed, name) for seed in itertools.count(int(first_seed)) for name in names or samples()):
            if time.process_time() > float(seconds):
                break
            count += 1
            (path := Path(folder, name)).write_bytes(mutant(name, seed))
            signal.setitimer(signal.ITIMER_PROF, 1)
            try:
                check(path)
            except (Exception, TookTooLong) as error:
                ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "diffsurf" in frame.filename]
                place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else str(error)
                if (type(error), place) not in seen:
                    seen.add((type(error), place))
                    print(name, seed, place[:100], repr(error)[:120] if ours else "", flush=True)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{count:,} cases, {len(seen)} kinds of fault")
    return len(seen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) > 0)
