"""The joint orders that arrays come in, and the names that the rest of the package uses for a body's keypoints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

SIDES = ("left", "right")
LEG, ARM = ("hip", "knee", "ankle", "toe"), ("shoulder", "elbow", "wrist")


def chain(side: str, joints: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{side}_{joint}" for joint in joints)


KEYPOINTS = ("pelvis", *(name for side in SIDES for name in chain(side, LEG + ARM)))
"""Every skeleton and every robot has these."""
TRUNK = ("pelvis", "left_hip", "right_hip", "left_shoulder", "right_shoulder")
PARTS = (*(f"{side}_{part}" for part in ("hand", "foot", "knee") for side in SIDES), "seat")
"""What can touch the scene."""
HANDS, FEET = slice(0, 2), slice(2, 4)

Joints = tuple[int, ...]
UpAxis = Literal["y", "z", "x", "-y", "-z", "-x"]


@dataclass(frozen=True)
class Skeleton:
    """Joint indices. Each pair is left, then right."""

    name: str
    joint_count: int
    spine: Joints
    """From the pelvis up to the head."""
    legs: tuple[Joints, Joints]
    """Hip, knee, ankle, toe."""
    arms: tuple[Joints, Joints]
    """Shoulder, elbow, wrist."""
    fingers: tuple[Sequence[int], ...] = ()
    knuckles: tuple[Joints, ...] = ()
    """The bases of the index, middle and little fingers."""
    fps: float | None = None
    """This and `up_axis` are known only for a layout that belongs to one capture."""
    up_axis: UpAxis | None = None

    @property
    def keypoints(self) -> dict[str, int]:
        joints = (self.spine[0], *self.legs[0], *self.arms[0], *self.legs[1], *self.arms[1])
        return dict(zip(KEYPOINTS, joints))

    def with_sides_swapped(self) -> Skeleton:
        return replace(self, **{pair: getattr(self, pair)[::-1] for pair in ("legs", "arms", "fingers", "knuckles")})

    @property
    def bones(self) -> list[tuple[int, int]]:
        return [bone for chain in (self.spine, *self.legs, *self.arms) for bone in pairwise(chain)]


_SMPL_BODY = (0, 3, 6, 9, 12, 15), ((1, 4, 7, 10), (2, 5, 8, 11)), ((16, 18, 20), (17, 19, 21))
SMPL = Skeleton("SMPL", 22, *_SMPL_BODY)
SMPL_H = Skeleton("SMPL-H", 52, *_SMPL_BODY, (range(22, 37), range(37, 52)), ((22, 25, 28), (37, 40, 43)))
LAFAN1 = Skeleton("LAFAN1", 22, (0, 9, 10, 11, 12, 13), ((1, 2, 3, 4), (5, 6, 7, 8)), ((15, 16, 17), (19, 20, 21)))
INTERMIMIC = Skeleton(
    "InterMimic",
    52,
    spine=(0, 9, 10, 11, 12, 13),
    legs=((1, 2, 3, 4), (5, 6, 7, 8)),
    arms=((15, 16, 17), (34, 35, 36)),
    fingers=(range(18, 33), range(37, 52)),
    knuckles=((18, 21, 24), (37, 40, 43)),
)
CLIMBING = Skeleton(
    "OmniRetarget climbing capture",
    53,
    spine=(1, 2, 3, 4),  # its joint 0 is level with the hips; joint 1 is where the others have their pelvis
    legs=((43, 44, 45, 46), (47, 48, 49, 50)),
    arms=((6, 7, 8), (25, 26, 27)),
    fingers=(range(9, 24), range(28, 43)),
    knuckles=((12, 15, 21), (31, 34, 40)),
    fps=120.0,
    up_axis="z",
)
SKELETONS = (SMPL, LAFAN1, INTERMIMIC, SMPL_H, CLIMBING)
