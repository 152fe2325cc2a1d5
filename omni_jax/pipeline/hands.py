"""One clip of hands in, one robot trajectory with its joint targets out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np

from omni_jax.choices import Engine, Method
from omni_jax.errors import InputError
from omni_jax.extras import require
from omni_jax.geometry.poses import placed
from omni_jax.hands.clips.clip import HandClip
from omni_jax.hands.clips.files import MOST_FRAMES
from omni_jax.hands.clips.readers import load_hand_clip
from omni_jax.hands.episodes import GRASPING, Episodes, find_episodes
from omni_jax.hands.physics.trials import in_world
from omni_jax.hands.physics.world import Matter
from omni_jax.hands.planning import Plan, Planner
from omni_jax.hands.robots.assembly import HandRobot
from omni_jax.hands.robots.loading import Model, load_hands, with_sides
from omni_jax.motion.motion import checked_fps
from omni_jax.motion.skeletons import SIDES
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.results.hand_result import HandResult
from omni_jax.scene.scene import Scene
from omni_jax.solvers.banded.hardware import serial_blas
from omni_jax.tables import check_names

Meshes = str | Path | Sequence[str | Path] | None


@dataclass(frozen=True)
class Choices:
    """`retarget_hands` describes these."""

    method: Method
    mass: float | None
    friction: float
    replays: int
    engine: Engine
    seed: int

    def __post_init__(self) -> None:
        check_names([self.method], get_args(Method), "method")
        check_names([self.engine], get_args(Engine), "engine")
        if self.engine == "mjx":
            require("--engine mjx", "mjx", "mujoco.mjx")
        Matter(1.0 if self.mass is None else self.mass, self.friction)
        if self.replays < 0 or self.seed < 0:
            raise InputError("--replays and --seed must be 0 or more")


def inputs_for(
    clip: str | Path | HandClip,
    robot: Model | Sequence[Model] | HandRobot,
    arm: Model | None,
    object: Meshes,
    fps: float,
) -> tuple[HandClip, HandRobot]:
    if isinstance(clip, HandClip) and object:
        raise InputError("a HandClip has its meshes; give the object to load_hand_clip")
    if isinstance(robot, HandRobot) and arm:
        raise InputError("a HandRobot has its arm; give the arm to load_hands")
    clip = clip if isinstance(clip, HandClip) else load_hand_clip(clip, object=object)
    if (clip := clip.resampled(checked_fps(fps, "--fps"))).frames > MOST_FRAMES:
        raise InputError(f"at {fps:g} frames/s the clip has {clip.frames:,} frames, over the limit of {MOST_FRAMES:,}")
    return clip, robot if isinstance(robot, HandRobot) else load_hands(robot, arm)


def planner_for(clip: HandClip, robot: HandRobot, choices: Choices) -> Planner:
    robot = with_sides(robot, tuple(clip.hands))
    notes = [
        f"the robot has no {side} hand, so the human's is left out" for side in clip.hands if side not in robot.hands
    ]
    episodes = find_episodes(
        replace(clip, hands={side: clip.hands[side] for side in robot.hands}, notes=(*clip.notes, *notes))
    )
    usual = episodes.solids[0].usual_mass if clip.meshes else 1.0
    return Planner(robot, episodes, Matter(choices.mass or usual, choices.friction), choices.seed, choices.engine)


def planned(planner: Planner, choices: Choices) -> Plan:
    if choices.method == "kinematics" or not planner.episodes.solids:
        return planner.by_kinematics()
    plan = planner.with_grasps(choices.replays)
    return plan if choices.method == "forces" else planner.without_squeeze(plan)


def _contacts(episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    touching, points = np.zeros((episodes.clip.frames, 2, 5), bool), np.zeros((episodes.clip.frames, 2, 5, 3))
    for side, near in episodes.nearness.items():
        grasping = episodes.holding(side)[:, None] & (near.distances[..., 2:].min(axis=2) < GRASPING)
        touching[:, SIDES.index(side)] = grasping | episodes.touching(side)
        points[:, SIDES.index(side)] = placed(episodes.paths[0], near.points[:, :, 3]) + episodes.origin
    return touching, (points * touching[..., None]).astype(np.float32)


def result_of(planner: Planner, plan: Plan, method: Method) -> HandResult:
    episodes, clip = planner.episodes, planner.episodes.clip
    touching, contact_points = _contacts(episodes)
    return HandResult(
        qpos=in_world(episodes.origin, plan.solved.joints, [*clip.object_tracks]),
        joint_targets=plan.targets,
        fps=clip.fps,
        robot=plan.rig,
        scene=Scene(clip.meshes),
        object_stretch=clip.stretch,
        ground_height=float(episodes.origin[2]),
        mass=planner.matter.mass * bool(clip.meshes),
        friction=planner.matter.friction,
        method=method if clip.meshes else "kinematics",
        outcome=plan.replay.outcome if plan.replay else "",
        human_hands={side: points + episodes.origin for side, points in clip.hands.items()},
        grasping=np.column_stack([episodes.holding(side) for side in SIDES]),
        touching=touching,
        contact_points=contact_points,
        fingertip_errors=planner.fingertip_errors(plan),
        checks=plan.solved.checks,
        iterations=plan.solved.iterations,
        notes=clip.notes,
    )


def retarget_hands(
    clip: str | Path | HandClip,
    robot: Model | Sequence[Model] | HandRobot,
    *,
    arm: Model | None = None,
    object: Meshes = None,
    fps: float = 30.0,
    method: Method = "forces",
    mass: float | None = None,
    friction: float = Matter.friction,
    replays: int = 24,
    engine: Engine = "mujoco",
    seed: int = 0,
) -> HandResult:
    """Retarget a clip of one or two hands to a robot's, so that in physics they do with the object what the human did.

    Args:
        clip: Anything that `load_hand_clip` takes, or a `HandClip` from it.
        robot: Anything that `load_hands` takes, or a `HandRobot` from it.
        arm: The arm that each hand is on. Without it, they float.
        object: The object's mesh, and that of a second one which keeps to its path.
        fps: The result's frame rate.
        method: `forces`; or for comparison `contacts`, the same without the squeeze, or `kinematics` alone.
        mass: The object's kilograms. Without it, 500 kg/m³, and from 30 to 500 g.
        friction: The coefficient of all contacts.
        replays: The most grasps that are tried in physics for each hold.
        engine: `mujoco` or `mjx`, for those.
        seed: For the grasps that are drawn.

    Returns:
        The best trajectory found. Its `feasible` says whether every hard constraint holds, and its `outcome` what
        happens in a replay.

    Raises:
        InputError: For bad input, before any solving.
    """
    choices = Choices(method, mass, friction, replays, engine, seed)
    clip, robot = inputs_for(clip, robot, arm, object, fps)
    use_compile_cache()
    with serial_blas():
        planner = planner_for(clip, robot, choices)
        return result_of(planner, planned(planner, choices), method)
