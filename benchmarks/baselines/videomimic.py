"""A reimplementation of VideoMimic's retargeting, on PyRoKi and jaxls.

It is least squares over the whole clip on the vectors between neighbouring keypoints, whose scales are unknowns too.
Contact, skating, speed, limits and collision are all soft.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jaxls
import numpy as np
import pyroki
from jax import Array
from jaxlie import SE3
from jaxls import SE3Var, Var, VarValues
from loguru import logger
from pyroki.collision import Box, Capsule, Heightmap, colldist_from_sdf

from baselines.pyroki_derivatives import distances, link_poses
from baselines.pyroki_models import capsules, height_map, kinematics, object_boxes
from baselines.staging import ANKLES, BONES, TOES, Stage, leg_ratio
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import KEYPOINTS, SIDES
from omni_jax.problem.problem import longer
from omni_jax.results.result import Result
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites
from omni_jax.scene.scene import Scene

logger.disable("jaxls")

# Factors on residuals. The published sums count each bone twice, once in each direction.
BONE, SCALE_PRIOR, SCALE_SIGN = np.sqrt(2) * np.array([8.0, 1.0, 100.0])
SHAPE, TOE, CONTACT, SKATING, JOINT_SPEED, BASE_SPEED, HIP_YAW = 2.0, 5.0, 1.0, 10.0, 10.0, 20.0, 5.0
SELF_COLLISION, SELF_MARGIN, COLLISION, MARGIN = 1.0, 0.1, 0.1, 0.01
LIMITS = (10.0, 1000.0)
"""One solve for each. The second is the published factor, with which a cold start crawls or stalls."""
_OWN_MATCHES = {"hip": ("hip_roll_link", 0.0), "wrist": ("wrist_yaw_link", 0.0415)}
"""Where these keypoints are on the robot: a body, and metres along its x axis."""


class Scales(Var[Array], default_factory=lambda: jnp.ones(len(BONES))):  # type: ignore[call-arg]
    """For each bone, the human's length over the robot's."""


class Model(NamedTuple):
    robot: pyroki.Robot
    sites: Sites
    capsules: Capsule
    pairs: np.ndarray
    terrain: Heightmap

    def keypoints(self, poses: SE3) -> Array:
        return SE3(poses.wxyz_xyz[np.array(self.sites.links)]) @ jnp.asarray(self.sites.offsets)


class Human(NamedTuple):
    """Each array has a leading axis of frames."""

    keypoints: np.ndarray
    planted: np.ndarray
    floors: np.ndarray
    objects: list[Box]


Unknowns = tuple[SE3, Array, Array]
"""The bases, the joints and the scales."""


def _in_frame(model: Model, poses: SE3, scales: Array, human: Human) -> Array:
    points, shapes, toes = model.keypoints(poses), model.capsules.transform(poses), np.array(TOES)
    own, theirs = (each[BONES[:, 1]] - each[BONES[:, 0]] for each in (points, human.keypoints))
    cosines = (own * theirs).sum(axis=1) / jnp.linalg.norm(own, axis=1) / jnp.linalg.norm(theirs, axis=1)
    errors = points - human.keypoints
    residuals = [
        BONE * (theirs - scales[:, None] * own),
        BONE * (1 - cosines),
        SHAPE * (errors - errors.mean(axis=0)),
        TOE * errors[toes],
        CONTACT * human.planted * (points[toes, 2] - human.floors),
        *(COLLISION * colldist_from_sdf(distances(shapes, each), MARGIN) for each in (model.terrain, *human.objects)),
    ]
    return jnp.concatenate([each.ravel() for each in residuals])


def _costs(model: Model, human: Human, bases: SE3Var, joints: Var[Array], limits: float) -> list[jaxls.Cost]:
    def links(values: VarValues, base: SE3Var, angles: Var[Array]) -> SE3:
        return values[base] @ link_poses(model.robot, values[angles])

    @jaxls.Cost.factory
    def pose(values: VarValues, base: SE3Var, angles: Var[Array], scales: Scales, now: Human) -> Array:
        return _in_frame(model, links(values, base, angles), values[scales], now)

    @jaxls.Cost.factory
    def skating(values: VarValues, before: tuple, after: tuple, planted: np.ndarray) -> Array:
        first, second = (model.keypoints(links(values, *each))[np.array([TOES, ANKLES])] for each in (before, after))
        return SKATING * (planted[:, None] * (second - first)).ravel()

    @jaxls.Cost.factory
    def base_speed(values: VarValues, before: SE3Var, after: SE3Var) -> Array:
        return BASE_SPEED * (values[after].inverse() @ values[before]).log()

    @jaxls.Cost.factory
    def self_collision(values: VarValues, angles: Var[Array]) -> Array:
        shapes = model.capsules.transform(link_poses(model.robot, values[angles]))
        first, second = (jax.tree.map(lambda part, links=links: part[links], shapes) for links in model.pairs)
        return SELF_COLLISION * colldist_from_sdf(distances(first, second), SELF_MARGIN)

    @jaxls.Cost.factory
    def scale_prior(values: VarValues, scales: Scales) -> Array:
        return jnp.concatenate([SCALE_PRIOR * (values[scales] - 1), SCALE_SIGN * values[scales].clip(max=0)])

    hip_yaws = HIP_YAW * np.array([["hip_yaw" in name for name in model.robot.joints.actuated_names]])
    return [
        pose(bases, joints, Scales(0), human),
        skating((bases[:-1], joints[:-1]), (bases[1:], joints[1:]), human.planted[1:]),
        base_speed(bases[:-1], bases[1:]),
        self_collision(joints),
        scale_prior(Scales(0)),
        pyroki.costs.smoothness_cost(joints[1:], joints[:-1], JOINT_SPEED),
        pyroki.costs.limit_cost(jax.tree.map(lambda part: part[None], model.robot), joints, limits),
        pyroki.costs.rest_cost(joints, 0.0, hip_yaws),
    ]


@jax.jit
def _solve(model: Model, human: Human, guess: Unknowns, limits: float) -> tuple[Unknowns, Array]:
    frames = jnp.arange(len(human.keypoints))
    bases, joints, scales = variables = SE3Var(frames), model.robot.joint_var_cls(frames), Scales(0)
    problem = jaxls.LeastSquaresProblem(_costs(model, human, bases, joints, limits), variables).analyze()
    first = VarValues.make([variable.with_value(value) for variable, value in zip(variables, guess)])
    solved, summary = problem.solve(first, verbose=False, return_summary=True)
    return (solved[bases], solved[joints], solved[scales]), summary.iterations


def _model(stage: Stage) -> Model:
    """The wrists are held, as in the published model."""
    robot = stage.robot
    own = {
        f"{side}_{name}": robot.linkage.sites(f"{side}_{body}", [ahead, 0, 0])
        for side in SIDES
        for name, (body, ahead) in _OWN_MATCHES.items()
    }
    sites = Sites.join([(robot.keypoints | own)[name] for name in KEYPOINTS])
    wrists = tuple(number for number, name in enumerate(robot.joint_names) if "wrist" in name)
    return Model(kinematics(robot, wrists), sites, *capsules(robot), height_map(stage))


def retarget(motion: Motion, scene: Scene, robot: Robot) -> Result:
    stage = Stage.of(motion, scene, robot, leg_ratio(motion, robot))
    model, origin, start = _model(stage), stage.scaled.origin, longer(stage.start())
    floors, moving = stage.floors(TOES) - origin[2], np.isin(robot.joint_names, model.robot.joints.actuated_names)
    human = longer(Human(stage.scaled.keypoints - origin, stage.phases.planted, floors, object_boxes(stage)))
    guess = SE3(jnp.c_[start[:, 3:7], start[:, :3] - origin]), start[:, 7:][:, moving], np.ones(len(BONES))
    iterations = 0
    for limits in LIMITS:
        guess, taken = _solve(model, human, guess, limits)
        iterations += int(taken)
    if (guess[2] == 1).all():
        raise FloatingPointError("jaxls accepted no step: a cost or its derivative is not finite")
    bases, joints = np.asarray(guess[0].wxyz_xyz), np.zeros((len(start), len(moving)))
    joints[:, moving] = guess[1]
    return stage.result(np.c_[bases[:, 4:] + origin, bases[:, :4], joints][: len(floors)], iterations)
