"""The parts of a robot that touch the scene as a human's do, worked out from its shapes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from omni_jax.geometry.poses import IDENTITY, even_directions, unit
from omni_jax.motion.skeletons import ARM, LEG, SIDES, chain
from omni_jax.robot.patches import Shape
from omni_jax.robot.tree import BASE_DOFS, Sites

if TYPE_CHECKING:
    from omni_jax.robot.robot import Hand, Robot

_KNEE_SIZE, _SEAT_SIZE = 0.07, 0.16
"""As shares of the robot's height: how far these parts reach from the joints."""


class Palm(NamedTuple):
    """In the hand's link's frame."""

    point: np.ndarray
    normal: np.ndarray
    """Out of the hand. Zero for a hand with no sides, which counts as a ball."""
    radius: float
    """Of that ball."""


class Parts(NamedTuple):
    """In the order of `skeletons.PARTS`."""

    sites: Sites
    """The palms, toes and knees, and the point between the hips."""
    palms: tuple[Palm, ...]
    patches: tuple[tuple[int, ...], ...]
    """Each part's, as flat indices into (PACK, packs)."""
    limbs: Sites
    """Four points along each arm, and then each leg."""


def _palm(hand: Hand, side: int, shapes: list[Shape]) -> Palm:
    """Where the hand's hull would rest on a table, under its middle."""
    own = [shape for shape in shapes if shape.link == hand.link]
    ball = even_directions(64)
    hull = ConvexHull(np.vstack([(v[:, None] + r * ball).reshape(-1, 3) if r else v for _, v, _, r in own]))
    normals, offsets = hull.equations[:, :3], hull.equations[:, 3]
    corners = hull.points[hull.simplices] - (inside := hull.points[hull.vertices].mean(axis=0))
    middle = inside + np.average(corners.sum(axis=1) / 4, axis=0, weights=np.abs(np.linalg.det(corners)))
    depths = -(normals @ middle + offsets)
    outward = np.cross(*hand.axes) * (1, -1)[side]
    if not outward.any():
        tip = hull.points[np.linalg.norm(hull.points, axis=1).argmax()]
        return Palm(tip - depths.min() * unit(tip - middle), outward, float(depths.min()))
    face = (normals @ outward / depths).argmax()
    return Palm(middle + outward * depths[face] / (normals[face] @ outward), normals[face], 0.0)


def find_parts(robot: Robot) -> Parts:
    linkage, patches, rest = robot.linkage, robot.patches, np.r_[IDENTITY, robot.rest_pose][None]
    shapes = linkage.shapes()
    palms = tuple(_palm(hand, side, shapes) for side, hand in enumerate(robot.hands))
    knees, hips = robot.sites(("left_knee", "right_knee")), robot.sites(("left_hip", "right_hip"))
    seat = linkage.locate(hips, rest)[0].mean(axis=0)
    pelvis = linkage.tree.fork(hips.links)
    (pelvis_pose,) = linkage.site_poses(Sites((pelvis,), np.zeros((1, 3))), rest)[0]
    sites = [
        Sites(robot.hand_links, np.array([palm.point for palm in palms])),
        robot.sites(("left_toe", "right_toe")),
        knees,
        Sites((pelvis,), (seat - pelvis_pose[:, 3])[None] @ pelvis_pose[:, :3]),
    ]

    links = np.tile(patches.links, len(patches.radii))
    centres = linkage.locate(Sites(tuple(links), np.mean(patches.vertices, axis=-1).reshape(3, -1).T), rest)[0]
    legs = np.r_[True, linkage.tree.moves[BASE_DOFS:, knees.links].any(axis=1)][links] & (patches.radii.ravel() >= 0)

    def around(point: np.ndarray, size: float) -> np.ndarray:
        distance = np.where(legs, np.linalg.norm(centres - point, axis=1), np.inf)
        return distance <= max(size * robot.height, distance.min())

    groups = [links == link for link in (*robot.hand_links, *(foot.link for foot in robot.feet))]
    groups += [around(knee, _KNEE_SIZE) for knee in linkage.locate(knees, rest)[0]] + [around(seat, _SEAT_SIZE)]
    arms = [[robot.sites(chain(side, ARM)), sites[0][number : number + 1]] for number, side in enumerate(SIDES)]
    limbs = Sites.join([*arms[0], *arms[1], *(robot.sites(chain(side, LEG)) for side in SIDES)])
    return Parts(Sites.join(sites), palms, tuple(tuple(np.flatnonzero(group).tolist()) for group in groups), limbs)
