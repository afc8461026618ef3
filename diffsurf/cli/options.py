"""Options that several commands share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import tyro

from diffsurf.errors import InputError

if TYPE_CHECKING:
    import torch

    from diffsurf.character import Character
    from diffsurf.motion import Motion
    from diffsurf.pipelines.base import SurfacePipeline
    from diffsurf.surfaces import Surfaces

Pipeline = TypeVar("Pipeline", bound="SurfacePipeline")
Count = Annotated[int, tyro.conf.arg(aliases=["-n"])]
_BATCH_SIZE = 128
_MOST = 1_000_000


@dataclass(frozen=True)
class Output:
    out: Annotated[str, tyro.conf.arg(aliases=["-o"], metavar="OUT")]
    """A folder, or a file whose suffix picks the format: .glb .obj .ply .stl .npz .png .gif, or .bvh for a rig."""
    format: Literal["glb", "obj", "ply", "stl", "npz", "png"] = "glb"
    """The format of the files in a folder."""

    def check(self, count: int, *, fps: float | None = None, rigged: bool = False) -> None:
        """Fail now, and not after the work."""
        from diffsurf.formats import check_output

        check_output(self.out, count, self.format, fps=fps, rigged=rigged)

    def spare(self, *inputs: Path | None) -> None:
        from diffsurf.formats.destination import check_inputs_are_spared

        check_inputs_are_spared(self.out, *inputs)

    def write(self, batches: Iterable["Surfaces"], count: int, *, fps: float | None = None) -> None:
        from diffsurf.formats import write_surfaces

        self._announce(
            write_surfaces(_with_progress(batches, count), self.out, count=count, format=self.format, fps=fps)
        )

    def write_character(self, character: "Character") -> None:
        from diffsurf.formats import write_character

        self._announce(write_character(character, self.out, format=self.format))

    def wants_rig(self, rig: bool, count: int) -> bool:
        """Check the destination for `count` meshes, and say whether to write a rigged body."""
        rig = rig or Path(self.out).suffix.lower() == ".bvh"
        if rig and (count != 1 or Path(self.out).suffix.lower() not in (".glb", ".bvh")):
            raise InputError("a rig is written for one body at a time, to a .glb or .bvh file")
        self.check(count, rigged=rig)
        return rig

    @staticmethod
    def _announce(paths: Sequence[Path]) -> None:
        print(f"Wrote {paths[0]}" if len(paths) == 1 else f"Wrote {len(paths):,} files to {paths[0].parent}")


@dataclass(frozen=True)
class Model:
    model: str = "human"
    """A bundled name, a folder or a Hub id."""
    seed: int = 0
    """The same seed gives the same meshes."""
    steps: int | None = None
    """Denoising steps, in place of the model's own number."""
    mirror: bool = False
    """Use the model's mirror image: for left hands."""

    def load(self, task: type[Pipeline]) -> Pipeline:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"--steps must be 1 or more, not {self.steps}")
        pipeline = task.from_pretrained(self.model)
        return pipeline.mirrored() if self.mirror else pipeline

    def generator(self) -> "torch.Generator":
        import torch

        if not 0 <= self.seed < 2**63:
            raise InputError(f"--seed must be from 0 to {2**63 - 1}")
        return torch.Generator().manual_seed(self.seed)


@dataclass(frozen=True)
class Body:
    body: Path | None = None
    """A mesh of the model's topology, whose body is used."""
    height: float | None = None
    """The standing height in metres."""

    def keywords(self) -> dict:
        from diffsurf.formats import read_vertices

        return {"body": None if self.body is None else read_vertices(self.body)[0], "height": self.height}


@dataclass(frozen=True)
class Reading:
    layout: str | None = None
    """The joints' order in an array, such as coco17, h36m17, smpl24 or body25."""
    units: str | None = None
    """m, cm, mm, dm, in, ft, cmu, or the metres in one unit."""
    up: str | None = None
    """The up axis: x, y or z, or as in --up=-y."""
    fps: float | None = None
    """Frames a second."""
    name_map: Path | None = None
    """A JSON file from the input's joint names to the model's."""

    def read(self, path: Path, joint_names: Sequence[str]) -> "Motion":
        from diffsurf.formats.motion import read_motion

        motion = read_motion(path, known_names=joint_names, **vars(self))
        for note in motion.notes:
            tell(note)
        return motion


def batch_sizes(option: str, count: int) -> list[int]:
    """Commands make and write a batch at a time, so that memory does not grow with the count."""
    if not 1 <= count <= _MOST:
        raise InputError(f"{option} must be from 1 to {_MOST:,}")
    return [min(_BATCH_SIZE, count - start) for start in range(0, count, _BATCH_SIZE)]


def _with_progress(batches: Iterable["Surfaces"], count: int) -> Iterator["Surfaces"]:
    from tqdm import tqdm

    with tqdm(total=count, unit="mesh", delay=2, disable=None, leave=False) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def tell_misses(misses: dict, beyond: float) -> None:
    for name, distances in misses.items():
        if (worst := float(distances.max())) > beyond:
            tell(f"{name} was missed by {1000 * worst:.0f} mm, to keep the body plausible.")
