"""A rig's problem for the whole-trajectory solver. Following the human, trying grasps and the last solve differ only
in their `Aims`, and so share one compiled program.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from omni_jax.geometry.poses import IDENTITY, placed
from omni_jax.hands.robots.assembly import HandRobot, Limb
from omni_jax.hands.scaling import keypoint_sites
from omni_jax.hands.solid import ENLARGED, Solid
from omni_jax.hands.terms import WRAP, at_points, near_posture, pads_facing, wrap
from omni_jax.problem.problem import Problem, padded
from omni_jax.results.result import Check
from omni_jax.robot.hulls import Hulls, make_hulls
from omni_jax.robot.patches import Patches, cut_into_patches
from omni_jax.robot.rig import Rig
from omni_jax.robot.tree import Sites
from omni_jax.scene.prepared import object_surface
from omni_jax.scene.scene import Body, body_name
from omni_jax.scene.tracking import Obstacle
from omni_jax.solvers import chunks
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.solvers.solution import Solution
from omni_jax.solvers.verdict import constraint_kinds, shares_missed
from omni_jax.terms.coupled_joints import coupled_joints
from omni_jax.terms.joint_limits import joint_limits, joint_speed_limits
from omni_jax.terms.non_penetration import TOLERANCE, non_penetration, self_collision
from omni_jax.terms.smoothness import acceleration
from omni_jax.terms.term import AnyTerm, Constraint, ContactTerm

_OUT_OF_REACH = 0.02
"""Metres beyond which a target pulls no harder."""
FROM_NEARBY = Schedule(
    most_iterations=30,
    warm_up=0,
    escape=0,
    scaffold=0,
    first_firmness=0.03,
    first_leeway=0.01,
    longest_step=0.2,
    patience=5.0,
)
"""For a start that is nearly clear of everything."""
_AGAIN = [
    replace(
        FROM_NEARBY,
        first_firmness=0.2,
        first_barrier=barrier,
        last_barrier=barrier / 4,
        first_leeway=0.002,
        least_damping=3.0,
        first_damping=3.0,
        longest_step=0.08,
        patience=0.0,
    )
    for barrier in (4e-3, 2e-2)
]
_PATCH_SIZE, _OVER_TABLE = 2.0, 0.001
_SMOOTHNESS = {"slide": 2e-3, "carrier": 1e-4, "finger": 2e-6}
"""Weights on squared accelerations. Against the keypoints', each takes out what is faster than about 8 Hz."""


@dataclass
class Aims:
    """What one hand should do in each frame, in the table's frame. A weight is on a square, in metres or radians."""

    keypoints: np.ndarray
    keypoint_weights: np.ndarray
    pads: np.ndarray
    pad_weights: np.ndarray
    outward: np.ndarray
    """The surface's normal at each pad's place."""
    facing_weights: np.ndarray
    wrap_weights: np.ndarray
    """(frames, 1 + 3 fingers): for the palm, and each finger's three bones."""
    clearances: np.ndarray
    """(frames, fingers + 1): how far each finger stays from the object where there is room, and then the rest."""
    posture: np.ndarray
    posture_weights: np.ndarray
    calm: np.ndarray
    """(frames, joints): a factor on the cost of their accelerations."""

    @staticmethod
    def of(
        keypoints: np.ndarray, keypoint_weights: np.ndarray, posture: np.ndarray, posture_weights: np.ndarray
    ) -> Aims:
        """With no contact and no clearance."""
        frames, fingers = len(keypoints), keypoints.shape[1] // 3 - 1
        return Aims(
            keypoints,
            keypoint_weights * np.ones(keypoints.shape[:2]),
            np.zeros((frames, fingers, 3)),
            np.zeros((frames, fingers)),
            np.zeros((frames, fingers, 3)),
            np.zeros((frames, fingers)),
            np.zeros((frames, 1 + 3 * fingers)),
            np.zeros((frames, fingers + 1)),
            posture * np.ones((frames, 1)),
            posture_weights * np.ones((frames, 1)),
            np.ones((frames, len(posture_weights))),
        )


class Solved(NamedTuple):
    joints: np.ndarray
    checks: tuple[Check, ...]
    gaps: list[np.ndarray]
    """For each hand, shaped as its `wrap_weights`: the metres from the object."""
    iterations: int


class _Shapes(NamedTuple):
    patches: Patches
    hulls: Hulls | None
    fingers: tuple[tuple[int, ...], ...]
    """The patches of each hand's fingers, and then of the rest of it."""
    wrapping: tuple[int, ...]


def _wrapping_links(limb: Limb, solid: set[int]) -> list[int]:
    """A bone with no shape has the next one's."""
    bones = [limb.sites(finger.points).links for finger in limb.hand.fingers]
    return [limb.palm, *(next(link for link in links[bone:] if link in solid) for links in bones for bone in range(3))]


@lru_cache(maxsize=16)
def _shapes(robot: HandRobot) -> _Shapes:
    """An arm's base is left out: it stands on the table, and no joint could move it clear of anything."""
    tree, given = robot.apart.linkage.tree, robot.apart.linkage.shapes()
    numbers = {old: new for new, old in enumerate(old for old, each in enumerate(given) if each.link)}
    shapes = [
        each._replace(vertices=ENLARGED * each.vertices, radius=ENLARGED * each.radius) for each in given if each.link
    ]
    patches = cut_into_patches(shapes, size=_PATCH_SIZE)
    owners, groups = np.broadcast_to(patches.links, patches.radii.shape).ravel(), list[np.ndarray]()
    for limb in robot.limbs:
        rest = (owners > limb.carrier.start) & (owners <= limb.fingers.stop)
        for finger in limb.hand.fingers:
            own = rest & (owners > limb.palm) & tree.moves[5 + owners, limb.sites(finger.pad).links[0]]
            groups, rest = [*groups, own], rest & ~own
        groups.append(rest)
    return _Shapes(
        patches,
        make_hulls(shapes, [(numbers[a], numbers[b]) for a, b in robot.colliding_pairs if {a, b} <= {*numbers}]),
        tuple(tuple(np.flatnonzero(group).tolist()) for group in groups),
        tuple(link for limb in robot.limbs for link in _wrapping_links(limb, {*patches.links})),
    )


def _enlarged(sites: list[Sites]) -> Sites:
    joined = Sites.join(sites)
    return Sites(joined.links, ENLARGED * joined.offsets)


def _costs(robot: HandRobot, aims: Aims, smooth: np.ndarray, fps: float) -> list[AnyTerm]:
    keypoints = _enlarged([limb.sites(keypoint_sites(limb.hand)) for limb in robot.limbs])
    pads = _enlarged([limb.sites(finger.pad) for limb in robot.limbs for finger in limb.hand.fingers])
    normals = np.array([finger.normal for limb in robot.limbs for finger in limb.hand.fingers])
    smoothness, reach = np.full(len(robot.rest_pose), _SMOOTHNESS["finger"]), ENLARGED * _OUT_OF_REACH
    for limb in robot.limbs:
        smoothness[limb.carrier] = _SMOOTHNESS["carrier"]
    smoothness[np.asarray(robot.apart.linkage.tree.slide_axes).any(axis=1)] = _SMOOTHNESS["slide"]
    return [
        at_points("keypoints", keypoints, ENLARGED * aims.keypoints, aims.keypoint_weights / ENLARGED**2, reach),
        at_points("pads", pads, ENLARGED * aims.pads, aims.pad_weights / ENLARGED**2, reach),
        pads_facing(pads, normals, aims.outward, aims.facing_weights),
        near_posture(aims.posture, aims.posture_weights),
        replace(acceleration(fps, smoothness, 0, 0)[0], active=smooth * aims.calm),
    ]


def _apart(shapes: _Shapes, aims: Aims, objects: int) -> list[ContactTerm]:
    names = [body_name(Body.OBJECT + each) for each in range(objects)]
    gaps = ENLARGED * np.pad(aims.clearances, ((0, 0), (0, 1)))
    table = non_penetration([], (), np.full((len(gaps), 1), ENLARGED * _OVER_TABLE))[0]
    terms = [replace(table, name="table penetration"), *non_penetration(names, shapes.fingers, gaps)[1:]]
    terms += [self_collision()] * bool(shapes.hulls)
    return [
        replace(term, role=replace(term.role, tolerance=ENLARGED * TOLERANCE))
        for term in terms
        if isinstance(term.role, Constraint)
    ]


def _problem(
    robot: HandRobot,
    rig: Rig,
    aims: Aims,
    start: np.ndarray,
    objects: list[tuple[Solid, np.ndarray]],
    fps: float | None,
) -> Problem:
    """Its lengths are `ENLARGED`, and its joint values are the rig's own."""
    shapes, frames, tree = _shapes(robot), len(start), rig.linkage.tree
    smooth, rate = np.full((frames, 1), float(fps is not None)), fps or 1.0
    terms = [
        *_costs(robot, aims, smooth, rate),
        *[wrap(shapes.wrapping, aims.wrap_weights / ENLARGED**2)] * bool(objects),
        *[coupled_joints(rig.couplings)] * bool(len(rig.couplings.leaders)),
        joint_limits(*rig.ranges),
        replace(joint_speed_limits(robot.speed_limits, rate), active=smooth),
        *_apart(shapes, aims, len(objects)),
    ]
    obstacles = tuple(
        Obstacle(
            object_surface(solid.enlarged),
            np.concatenate([path[:, :3, :3], ENLARGED * placed(path, solid.mesh.centre[None]).mT], axis=2),
            clearance=ENLARGED * float(aims.clearances.max()),
        )
        for solid, path in objects
    )
    larger = np.array([1, 1, 1, ENLARGED])
    tree = replace(
        tree, parent_from_link=larger * tree.parent_from_link, slide_axes=ENLARGED * tree.slide_axes, fixed=True
    )
    first = np.hstack([np.tile(IDENTITY, (frames, 1)), start])
    return padded(Problem(tree, shapes.patches, obstacles, tuple(terms), first, frames, shapes.hulls))


def _as_it_is(shared: None, problem: Problem) -> Problem:
    return problem


def _solution(problem: Problem, schedule: Schedule) -> Solution:
    return chunks.solve_chunk(_as_it_is, None, [problem], schedule, chunks.Chunking(), keep_contacts=False)[0]


def _insisted(problem: Problem, solution: Solution) -> Solution:
    """Go on from a trajectory that is not quite feasible, in shorter steps, and with the contacts found afresh."""
    for schedule in _AGAIN:
        if solution.feasible:
            break
        again = _solution(replace(problem, start=np.asarray(solution.trajectory, float)), schedule)
        solution = min(solution, again, key=lambda each: shares_missed(problem, each.misses).max())
    return solution


def solve_aims(
    robot: HandRobot,
    rig: Rig,
    hands: list[Aims],
    start: np.ndarray,
    objects: list[tuple[Solid, np.ndarray]],
    fps: float | None,
    schedule: Schedule,
) -> Solved:
    """Each object comes with its poses (frames, 4, 4). Without `fps`, each frame is a problem by itself."""
    aims = Aims(*(np.concatenate(parts, axis=1) for parts in zip(*(vars(each).values() for each in hands))))
    problem, frames = _problem(robot, rig, aims, start, objects, fps), len(start)
    solution = _solution(problem, schedule)
    if fps is not None and schedule.most_iterations > schedule.warm_up:
        solution = _insisted(problem, solution)

    checks = []
    for name, (unit, tolerance) in constraint_kinds(problem, solution.misses).items():
        scale = ENLARGED if unit == "m" else 1
        checks.append(Check(name, unit, tolerance / scale, np.asarray(solution.misses[name])[:frames] / scale))
    gaps = np.asarray(solution.gaps.get(WRAP, np.full(aims.wrap_weights.shape, np.inf)))[:frames] / ENLARGED
    return Solved(
        rig.couplings.applied(np.asarray(solution.trajectory, float)[:frames, 7:]),
        tuple(checks),
        np.split(gaps, np.cumsum([each.wrap_weights.shape[1] for each in hands])[:-1], axis=1),
        int(solution.iterations),
    )
