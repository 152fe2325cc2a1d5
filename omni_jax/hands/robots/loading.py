"""Get hands, a gripper or an arm from model files or Menagerie names."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from omni_jax.errors import InputError, reading
from omni_jax.geometry.poses import frame_from, square
from omni_jax.hands.robots.anatomy import Hand, find_hand
from omni_jax.hands.robots.assembly import Arm, HandRobot
from omni_jax.hands.robots.servos import Defaults, read_part
from omni_jax.motion.skeletons import SIDES
from omni_jax.robot.mjcf import Linkage
from omni_jax.robot.models import MENAGERIE_HELP, SUFFIXES, menagerie_files

Model = str | Path
_HAND, _ARM = Defaults(saturation=0.25, torque=1.0, speed=12.0), Defaults(saturation=0.06, torque=100.0, speed=np.pi)
_FLANGE = "attachment_site"
"""Menagerie's name for it."""


def _files(model: Model, what: str) -> list[Path]:
    if Path(model).suffix.lower() in SUFFIXES:
        return [Path(model)]
    if not (files := menagerie_files(str(model), [f"{side}_hand" for side in SIDES])):
        raise InputError(f"unknown {what} {str(model)!r}; give an MJCF or URDF file, or {MENAGERIE_HELP}")
    return files


def _hand(file: Path) -> Hand:
    with reading(file, "hand"):
        return find_hand(read_part(file, _HAND)[0])


def _flange(model: mujoco.MjModel, linkage: Linkage, last: int) -> np.ndarray:
    """Its site, or else where the last joint's axis leaves the last link."""
    if (site := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, _FLANGE)) >= 0:
        turn = np.empty(9)
        mujoco.mju_quat2Mat(turn, model.site_quat[site])
        return Linkage.of(model).bodies[model.site_bodyid[site]][1] @ square(
            np.c_[turn.reshape(3, 3), model.site_pos[site]]
        )
    axis, offset = np.asarray(linkage.tree.turn_axes[-1]), np.asarray(linkage.tree.parent_from_link[-1])
    ends = np.vstack(
        [pose[None, :3, 3] for link, pose in linkage.bodies.values() if link == last]
        + [each.vertices for each in linkage.shapes() if each.link == last]
    )
    axis = axis * (np.sign(axis @ (offset[:, 3] @ offset[:, :3] + ends.mean(axis=0))) or 1)
    return square(np.c_[frame_from(axis, np.eye(3)[np.abs(axis).argmin()]), axis * (ends @ axis).max()])


def _arm(file: Path) -> Arm:
    with reading(file, "arm"):
        part, model = read_part(file, _ARM)
        last = len(part.speed_limits)
        if part.linkage.tree.parents[1:] != tuple(range(last)) or last < 6 or len(part.couplings.leaders):
            raise InputError("an arm must be one chain of six or more joints, without a hand or a gripper")
        return Arm(part, _flange(model, part.linkage, last))


def load_hands(hands: Model | Sequence[Model], arm: Model | None = None) -> HandRobot:
    """Dexterous hands or a parallel gripper, floating or each on an arm.

    Args:
        hands: An MJCF or URDF file, or one for each side, or a Menagerie name, which gives both sides.
            Which side a hand is shows in its shape. A gripper serves either.
        arm: Likewise.
    """
    files = [file for each in ([hands] if isinstance(hands, Model) else hands) for file in _files(each, "hand")]
    found = [*map(_hand, files)]
    if not found or len({hand.side for hand in found}) < len(found) or len(found) > len(SIDES):
        kinds = ", ".join(f"{file.name} is a {hand.side or 'gripper'}" for file, hand in zip(files, found))
        raise InputError(f"give one hand or gripper, or one for each side: {kinds or 'there is none'}")
    by_side = {hand.side: hand for hand in found}
    sides = {side: hand for side in SIDES if (hand := by_side.get(side, by_side.get(None)))}
    return HandRobot(sides, None if arm is None else _arm(_files(arm, "arm")[0]))


@lru_cache(maxsize=16)
def with_sides(robot: HandRobot, sides: tuple[str, ...]) -> HandRobot:
    """Only the hands that a clip has a use for."""
    if not (hands := {side: hand for side, hand in robot.hands.items() if side in sides}):
        raise InputError(f"the clip has a {sides[0]} hand, but the robot {robot.name} is a {min(robot.hands)} hand")
    return HandRobot(hands, robot.arm)
