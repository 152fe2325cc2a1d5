"""Choose the terms for a humanoid clip."""

import numpy as np

from omni_jax.geometry.poses import IDENTITY, as_matrices, into_frame
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET, KEYPOINTS, TRUNK
from omni_jax.problem.contacts import contact_terms, side_term
from omni_jax.problem.fences import find_fences
from omni_jax.problem.interaction_mesh import mesh_laplacian
from omni_jax.problem.phases import Phases
from omni_jax.problem.problem import Problem
from omni_jax.problem.scaling import Scaled
from omni_jax.problem.scene_points import ground_points, object_points, terrain_points
from omni_jax.problem.start import first_guess
from omni_jax.problem.weights import Weights
from omni_jax.robot.robot import Robot
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.prepared import object_surface, terrain_surface
from omni_jax.scene.scene import Body, Scene
from omni_jax.scene.tracking import Obstacle
from omni_jax.terms.hand_orientation import hand_orientation
from omni_jax.terms.interaction import interaction
from omni_jax.terms.joint_limits import joint_limits, joint_speed_limits
from omni_jax.terms.limbs_apart import limbs_apart
from omni_jax.terms.non_penetration import non_penetration, self_collision
from omni_jax.terms.rest_pose import rest_pose
from omni_jax.terms.smoothness import acceleration, velocity
from omni_jax.terms.stance import no_sliding, on_support
from omni_jax.terms.term import AnyTerm

GROUND_MESH, OBJECT_MESH = "ground interaction", "object interaction"


@once_per_mesh
def _about_centre(object: Mesh) -> np.ndarray:
    return object_points(object) - object.centre


def build_problem(
    motion: Motion, scene: Scene, robot: Robot, phases: Phases, scaled: Scaled, weights: Weights, keep_apart: bool
) -> Problem:
    """The problem's world is the robot's, with `scaled.origin` moved to zero."""
    fps, scale = motion.fps, scaled.scale
    sites, keypoints = robot.sites(KEYPOINTS), scaled.keypoints - scaled.origin
    trunk = keypoints[:, [KEYPOINTS.index(name) for name in TRUNK]]
    start = first_guess(trunk, robot.linkage, robot.sites(TRUNK), robot.rest_pose)
    unmoved = as_matrices(np.tile(IDENTITY, (len(start), 1)))
    obstacles: dict[Body, Obstacle] = {}
    terms: list[AnyTerm] = []

    underfoot = ground_points(start)
    if scene.terrain is not None:
        terrain = scene.terrain.transformed(scale * np.eye(3), -scaled.origin)
        underfoot = np.concatenate([underfoot, terrain_points(terrain, keypoints[:, 0])], axis=1)
        obstacles[Body.TERRAIN] = Obstacle(
            terrain_surface(scene.terrain, phases.source.ground, scale, scaled.origin), unmoved
        )
    supports = 1 + len(obstacles)
    laplacian, weight = mesh_laplacian(keypoints, underfoot), weights.interaction
    terms.append(interaction(GROUND_MESH, sites, laplacian, keypoints, underfoot, underfoot, unmoved, weight))

    if scene.object is not None and motion.object_poses is not None and scaled.object_poses is not None:
        centre, points = scene.object.centre, _about_centre(scene.object)
        world_from_object = as_matrices(scaled.object_poses)
        world_from_object[..., 3] += world_from_object[..., :3] @ centre - scaled.origin
        obstacles[Body.OBJECT] = Obstacle(object_surface(scene.object), world_from_object)
        # On the human's side the object shrinks with the human. On the robot's side it has its real size.
        around = scale * (into_frame(motion.object_poses, motion.keypoints(KEYPOINTS)) - centre)
        shrunk = scale * points
        laplacian = mesh_laplacian(around, shrunk)
        terms.append(interaction(OBJECT_MESH, sites, laplacian, around, shrunk, points, world_from_object, weight))

    if fences := find_fences(motion, phases.source):
        terms.append(side_term(fences, scaled, robot, obstacles))
    if (hand_axes := motion.hand_axes()) is not None:
        terms.append(hand_orientation(robot.hands, hand_axes, weights.hand_orientation))
    terms += [
        *velocity(fps, weights.velocity, weights.velocity, weights.velocity),
        *acceleration(fps, weights.acceleration, weights.base_acceleration, weights.acceleration),
        rest_pose(robot.rest_pose, weights.rest_pose * robot.rest_stiffness),
        *contact_terms(phases, scaled, robot, obstacles, fps, weights),
        joint_limits(robot.lower, robot.upper),
        joint_speed_limits(robot.speed_limits, fps),
        no_sliding(robot.feet, phases.toes, phases.heels, fps),
        on_support(robot.parts.patches[FEET], phases.planted, supports),
        *non_penetration([body.name.lower() for body in obstacles]),
    ]
    hulls = robot.hulls if keep_apart else None
    terms += [self_collision(), limbs_apart(robot.parts.limbs, scaled.in_world(motion.limbs()))] if hulls else []
    return Problem(
        robot.linkage.tree,
        robot.patches,
        tuple(obstacles.values()),
        tuple(terms),
        start,
        len(start),
        hulls,
        robot.parts.sites,
    )
