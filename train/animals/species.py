"""The source models, with what their files do not say: real sizes, tails, and landmarks that have no bone."""

from dataclasses import dataclass, field
from typing import NamedTuple

from train.animals.skeleton import MESH2MOTION_FOX, MESH2MOTION_HORSE, QUATERNIUS_HOOVES, QUATERNIUS_PAWS, Convention


class Tail(NamedTuple):
    """Sources curl their tails too tightly to register, so all get the template's, resized and carried their way."""

    length: float  # in heights of the back
    radius: float
    pitch: float  # degrees above the horizontal, at the base
    curl: float  # degrees more at each later joint


@dataclass(frozen=True)
class Species:
    file: str
    convention: Convention
    height: float  # metres, at the middle of the back
    tail: Tail
    # Points (x, y, z) on the left side, in the file's own unit.
    landmarks: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    @property
    def hoofed(self) -> bool:
        return self.convention in (QUATERNIUS_HOOVES, MESH2MOTION_HORSE)


_ULTIMATE, _ZOMBIE_KIT = "quaternius_ultimate/{}.gltf".format, "quaternius_zombie_kit/{}.gltf".format
_CATTLE_EAR = {"ear": (0.55, 4.05, 3.8), "ear_tip": (1.17, 4.15, 3.88)}
_STAG_EAR = {"ear": (0.3, 3.9, 2.05), "ear_tip": (0.73, 4.17, 2.05)}
_PUG_POINTS = {
    "ear": (0.1, 0.73, 0.47),
    "ear_tip": (0.18, 0.675, 0.5),
    "nose": (0, 0.61, 0.665),
    "tail_base": (0, 0.47, -0.28),
}
_BEAR_POINTS = {"ear": (0.19, 1.27, 0.9), "ear_tip": (0.29, 1.41, 0.92), "tail_base": (0, 1.05, -1.06)}

SPECIES = {
    "husky": Species(_ULTIMATE("Husky"), QUATERNIUS_PAWS, 0.55, Tail(0.65, 0.075, 42, 25)),
    "german shepherd": Species(_ZOMBIE_KIT("GermanShepherd"), QUATERNIUS_PAWS, 0.6, Tail(0.8, 0.065, -25, 5)),
    "shiba inu": Species(_ULTIMATE("ShibaInu"), QUATERNIUS_PAWS, 0.39, Tail(0.62, 0.085, 52, 52)),
    "pug": Species(_ZOMBIE_KIT("Pug"), QUATERNIUS_PAWS, 0.3, Tail(0.36, 0.04, 52, 55), _PUG_POINTS),
    "wolf": Species(_ULTIMATE("Wolf"), QUATERNIUS_PAWS, 0.74, Tail(0.78, 0.095, -22, 0)),
    "fox": Species(_ULTIMATE("Fox"), QUATERNIUS_PAWS, 0.4, Tail(0.92, 0.115, -10, 0)),
    "bear": Species("mesh2motion/fox-panda.glb", MESH2MOTION_FOX, 0.9, Tail(0.13, 0.06, -25, -10), _BEAR_POINTS),
    "horse": Species(_ULTIMATE("Horse"), QUATERNIUS_HOOVES, 1.5, Tail(0.6, 0.05, -35, -25)),
    "donkey": Species(_ULTIMATE("Donkey"), QUATERNIUS_HOOVES, 1.1, Tail(0.52, 0.028, -42, -22)),
    "cow": Species(_ULTIMATE("Cow"), QUATERNIUS_HOOVES, 1.38, Tail(0.58, 0.022, -45, -22), _CATTLE_EAR),
    "deer": Species(_ULTIMATE("Deer"), QUATERNIUS_HOOVES, 0.9, Tail(0.15, 0.032, -10, -18)),
    "stag": Species(_ULTIMATE("Stag"), QUATERNIUS_HOOVES, 1.2, Tail(0.14, 0.032, -15, -18), _STAG_EAR),
    "alpaca": Species(_ULTIMATE("Alpaca"), QUATERNIUS_HOOVES, 0.9, Tail(0.18, 0.05, -10, -22)),
}
TEMPLATE = SPECIES["fox"]
# These lend their clips and not their shapes, which the table above already has.
PERFORMERS = {
    "sitting fox": Species("mesh2motion/fox-animations.glb", MESH2MOTION_FOX, 0.4, TEMPLATE.tail),
    "rearing horse": Species("mesh2motion/horse-animations.glb", MESH2MOTION_HORSE, 1.5, SPECIES["horse"].tail),
}
