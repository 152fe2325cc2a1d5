"""Make a `Result` of a trajectory in a tracker's format, so that it can be measured as any other."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_erosion

from omni_jax.errors import InputError, reading
from omni_jax.exports.labels import LABELS
from omni_jax.exports.reading import Played, read_played
from omni_jax.files import read_npz
from omni_jax.geometry.poses import rates
from omni_jax.motion.motion import Motion, checked_fps
from omni_jax.motion.readers import load_motion
from omni_jax.motion.skeletons import HANDS, KEYPOINTS
from omni_jax.problem.phases import find_phases
from omni_jax.results.result import Result
from omni_jax.results.touching import find_touching
from omni_jax.robot.loading import load_robot
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites
from omni_jax.scene.scene import Body, MeshSource, Objects, Scene, body_name, load_scene

_LABELLED = ("ground_height", "planted", "hand_contact")
_STILL, _SETTLING = 0.1, 0.1
"""Metres a second below which a foot on the scene is planted, and the seconds that it gets to land and to leave."""


def scene_folder(motion: Path) -> Path:
    return motion.with_name(f"{motion.stem}_scene")


def _bare(played: Played, robot: Robot, scene: Scene, fps: float) -> Result:
    if len(scene.objects) > len(played.objects):
        raise InputError(
            f"it has the poses of {len(played.objects)} object(s), but {len(scene.objects)} --object were given"
        )
    frames, nothing = len(played.base), np.zeros((len(played.base), 2), bool)
    return Result(
        qpos=np.hstack([played.base, played.joints, *played.objects[: len(scene.objects)]]),
        fps=fps,
        robot=robot,
        scene=scene,
        scale=1.0,
        ground_height=0.0,
        keypoint_names=KEYPOINTS,
        human_keypoints=np.full((frames, len(KEYPOINTS), 3), np.nan),
        planted=nothing,
        hand_contact=nothing,
        checks=(),
        converged=True,
        iterations=0,
        device="",
        notes=(),
    )


def _with_its_scene(played: Played, robot: Robot, folder: Path, fps: float | None) -> Result | None:
    """None if the folder is not this motion's."""
    with reading(folder / LABELS, "labels"):
        labels = read_npz(folder / LABELS, "qpos", "fps", "has_terrain", *_LABELLED)
        qpos, width = labels["qpos"], 7 + len(robot.joint_names)
    if qpos[:, 7:width].shape != played.joints.shape or not np.allclose(qpos[:, 7:width], played.joints, atol=1e-4):
        return None
    tracks = tuple(qpos[:, first : first + 7] for first in range(width, qpos.shape[1], 7))
    objects = [folder / f"{body_name(Body.OBJECT + number)}.obj" for number in range(len(tracks))]
    scene = load_scene(objects, folder / "terrain.obj" if labels["has_terrain"] else None)
    result = _bare(played._replace(objects=tracks), robot, scene, fps or labels["fps"])
    return replace(result, **{key: labels[key] for key in _LABELLED})


def _with_source(result: Result, motion: Motion) -> Result:
    scale, motion = result.robot.height / motion.height, motion.resampled(result.fps)
    if abs(len(motion.positions) - len(result.qpos)) > 0.1 * result.fps + 1:
        lengths = (f"{len(each) / result.fps:.2f} s" for each in (result.qpos, motion.positions))
        raise InputError("it lasts {}, but its source {}".format(*lengths))
    motion = motion.at(np.arange(len(result.qpos)).clip(max=len(motion.positions) - 1))
    phases = find_phases(motion, result.scene)
    touches = phases.touches.touched[:, HANDS] >= Body.TERRAIN
    return replace(result, scale=scale, planted=phases.planted, hand_contact=touches)


def _with_own_stance(result: Result) -> Result:
    robot, touching = result.robot, find_touching(result, np.arange(len(result.qpos)))
    planted = np.zeros((len(result.qpos), 2), bool)
    for side, foot in enumerate(robot.feet):
        planted[touching.frame[(touching.mover == foot.link) & (touching.body < Body.OBJECT)], side] = True
        speeds = np.linalg.norm(rates(robot.linkage.locate(Sites.join([*foot]), result.qpos), result.fps), axis=2)
        planted[:, side] &= speeds.min(axis=1) < _STILL
    return replace(
        result, planted=binary_erosion(planted, np.ones((2 * round(_SETTLING * result.fps) + 1, 1)), border_value=1)
    )


def import_result(
    path: str | Path,
    *,
    robot: str | Path | Robot = "g1",
    object: Objects = None,
    terrain: MeshSource | None = None,
    source: str | Path | Motion | None = None,
    fps: float | None = None,
) -> Result:
    """Read a trajectory in any format that `export` writes. One that `export` wrote finds its scene beside it.

    Args:
        path: The file.
        robot: As for `retarget`.
        object: The meshes of the objects that the file has poses for.
        terrain: With a `source`, the human's terrain, which is scaled as `retarget` does. Without, the robot's.
        source: The human's clip, for when the feet are planted and the hands hold on. Without it, a foot counts as
            planted while it is on the scene and nearly still.
        fps: The file's frame rate, if it stores none or a wrong one.
    """
    path, robot = Path(path), robot if isinstance(robot, Robot) else load_robot(robot)
    played, fps = read_played(path, robot), fps and checked_fps(fps, "--fps")
    as_exported = not object and terrain is None and source is None and (scene_folder(path) / LABELS).is_file()
    if as_exported and (result := _with_its_scene(played, robot, scene_folder(path), fps)):
        return result
    if (fps := fps or played.fps) is None:
        raise InputError(f"result {path} stores no frame rate; give --fps")
    motion = source if source is None or isinstance(source, Motion) else load_motion(source)
    scene = load_scene(object, terrain, np.eye(3) if motion is None else motion.z_up_from_source)
    result = _bare(played, robot, scene, checked_fps(fps, "its frame rate"))
    return _with_own_stance(result) if motion is None else _with_source(result, motion)
