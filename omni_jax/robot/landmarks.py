"""Where a humanoid's keypoints, soles and palms are. All is in its upright `Figure`'s frame."""

from typing import NamedTuple

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import unit
from omni_jax.motion.skeletons import ARM, LEG, SIDES, chain
from omni_jax.robot.limbs import Figure, Humanoid, Limb
from omni_jax.robot.mjcf import collision_geoms, visual_geoms

_HIP_HEIGHTS = (0.46, 0.54)
"""A human's hips are about half as high as the head. A robot with a huge head or none is scaled by its legs."""
_PELVIS = 0.075
"""Over the hips, as a share of the height."""
_WRIST = 0.74
"""The share of the way from the elbow to the fingertips at which a wrist is, in an arm with no joint there."""
_STUD, _STICKS_OUT = 0.012, 0.025
"""Metres."""
_FLAT = 1.25
"""How many times as wide as thick a hand is, to have a plain palm."""


class Mark(NamedTuple):
    link: int
    point: np.ndarray


def solid_bodies(humanoid: Humanoid) -> list[int]:
    """Those whose visual shapes must stand in: on a link with none that collides, or only studs such as
    mark a sole's corners, or where they stick out of a hand's.
    """
    figure, model = humanoid.figure, humanoid.figure.linkage.model
    colliding = [geom for geom in collision_geoms(model) if model.geom_rbound[geom] > _STUD]
    hands = {link for arm in humanoid.arms for link in figure.below(arm.links[-1])}

    def needed(geom: int) -> bool:
        link = figure.link_of(geom)
        covered = figure.surface([each for each in colliding if figure.link_of(each) == link])
        if link not in hands or not len(covered):
            return not len(covered)
        own = figure.surface([geom])
        return (
            max((own.max(axis=0) - covered.max(axis=0)).max(), (covered.min(axis=0) - own.min(axis=0)).max())
            > _STICKS_OUT
        )

    return sorted({int(model.geom_bodyid[geom]) for geom in visual_geoms(model) if needed(geom)})


def _pivot(figure: Figure, links: list[int], near: np.ndarray) -> np.ndarray:
    """The point nearest to some joints' axes. Along a direction that they leave open, it is level with `near`."""
    across = np.eye(3) - figure.axes[links, :, None] * figure.axes[links, None]
    return near + np.linalg.solve(
        across.sum(axis=0) + 0.01 * np.eye(3), np.einsum("lij,lj->i", across, figure.anchors[links] - near)
    )


def _top(figure: Figure, limb: Limb) -> Mark:
    links = limb.upper[-3:]
    return Mark(links[0], _pivot(figure, links, figure.anchors[links[:2]].mean(axis=0)))


def _sole(figure: Figure, foot: int, size: float) -> np.ndarray:
    """A corner on a ball or a capsule is at its centre, which stays in place as the foot rolls."""
    model, links = figure.linkage.model, figure.below(foot)
    geoms = [[g for g in kind(model) if figure.link_of(g) in links] for kind in (collision_geoms, visual_geoms)]
    if not (cores := list(map(figure.core, geoms[0] or geoms[1]))):
        raise InputError(f"its foot {model.body(figure.body(foot)).name} has no shape")
    points, radii = np.vstack([p for p, _ in cores]), np.concatenate([[r] * len(p) for p, r in cores])
    over = points[:, 2] - radii - (points[:, 2] - radii).min()
    studs = (radii > 0) & (over < 0.008 * size)
    for depth in size * np.array([0.002, 0.005, 0.01, 0.02, 0.04]):
        low = points[studs if studs.sum() >= 3 else over < depth]
        if np.ptp(low[:, 0]) > 0.6 * np.ptp(points[:, 0]):
            break

    def corners(sign: int) -> np.ndarray:
        along = sign * low[:, 0]
        end = low[along >= along.max() - 0.25 * np.ptp(along)]
        x = sign * max(along.max(), along.mean() + 0.02 * size)
        middle, half = (end[:, 1].max() + end[:, 1].min()) / 2, max(np.ptp(end[:, 1]) / 2, 0.01 * size)
        return np.array([[x, middle + side * half, end[:, 2].min()] for side in (1, -1)])

    return np.array([corners(1), corners(-1)])


def _leg_marks(figure: Figure, leg: Limb, sole: np.ndarray, size: float) -> list[Mark]:
    if leg.lower:
        ankle = Mark(leg.lower[0], _pivot(figure, leg.lower, figure.anchors[leg.lower[-1]]))
    else:
        ankle = Mark(leg.middle, sole.mean(axis=(0, 1)) + np.array([0, 0, 0.05 * size]))
    knee = Mark(leg.middle, _pivot(figure, [leg.middle], ankle.point))
    return [_top(figure, leg), knee, ankle, Mark(leg.links[-1], sole[0].mean(axis=0))]


def _fingertips(figure: Figure, arm: Limb) -> np.ndarray:
    """The middle of the far end of the hand."""
    points = figure.points_below(arm.links[-1])
    distances = np.linalg.norm(points - figure.anchors[arm.middle], axis=1)
    far = points[distances > 0.85 * distances.max()]
    toward = (far.min(axis=0) + far.max(axis=0)) / 2 - figure.anchors[arm.middle]
    return figure.anchors[arm.middle] + distances.max() * unit(toward)


def _arm_marks(figure: Figure, arm: Limb) -> list[Mark]:
    elbow, tips = figure.anchors[arm.middle], _fingertips(figure, arm)
    bending = [link for link in arm.lower if abs(figure.axes[link] @ unit(tips - elbow)) < 0.6]
    wrist = Mark(arm.links[-1], elbow + _WRIST * (tips - elbow))
    if bending:
        centre = _pivot(figure, arm.lower, figure.anchors[bending[-1]])
        wrist = Mark(bending[-1], _pivot(figure, bending[-1:], centre))
    return [_top(figure, arm), Mark(arm.middle, _pivot(figure, [arm.middle], wrist.point)), wrist]


def hand_axes(figure: Figure, arm: Limb, flexion: np.ndarray, side: int) -> np.ndarray | None:
    """A hand is drawn with its thumb toward the elbow's `flexion`, or turned palm down if it is flat that way."""
    if not arm.lower:
        return None
    frame = figure.data.xmat[figure.body(arm.links[-1])].reshape(3, 3)
    own = np.vstack([frame.T, -frame.T])
    fingers = own[(own @ unit(_fingertips(figure, arm) - figure.anchors[arm.middle])).argmax()]
    thumb = own[(own @ (flexion - fingers * (flexion @ fingers))).argmax()]
    palm = np.cross(fingers, thumb) * (1, -1)[side]
    hand = figure.points[arm.links[-1]]  # without the fingers, which may be drawn in any pose
    if not len(hand):
        return np.array([fingers, thumb])
    hand = hand[hand @ fingers >= np.percentile(hand @ fingers, 30)]
    return np.array([fingers, palm if np.ptp(hand @ palm) > _FLAT * np.ptp(hand @ thumb) else thumb])


def find_marks(humanoid: Humanoid) -> tuple[dict[str, Mark], list[np.ndarray], float]:
    """Returns the keypoints, the soles and the height. A sole is (2 ends, 2 corners, 3): toe first, and left first."""
    figure, legs, arms = humanoid
    size = figure.reach[legs[0].links[0]]
    soles, marks = [_sole(figure, leg.links[-1], size) for leg in legs], dict[str, Mark]()
    for side, leg, sole, arm in zip(SIDES, legs, soles, arms):
        marks |= zip(chain(side, LEG + ARM), _leg_marks(figure, leg, sole, size) + _arm_marks(figure, arm))
    on_arms = {link for arm in arms for link in figure.below(arm.links[0])}
    heights = np.concatenate([points[:, 2] for link, points in enumerate(figure.points) if link not in on_arms])
    hips = (marks["left_hip"].point + marks["right_hip"].point) / 2
    height = np.clip(np.ptp(heights), *((hips[2] - heights.min()) / np.array(_HIP_HEIGHTS[::-1])))
    pelvis = Mark(figure.linkage.tree.parents[legs[0].links[0]], hips + np.array([0, 0, _PELVIS * height]))
    return {"pelvis": pelvis} | marks, soles, float(height)
