"""A reimplementation of IMMA: deform the body's interaction mesh under bone-length constraints, then IK."""

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from baselines.following import Target, follow
from baselines.segments import segment_rotations
from baselines.staging import ANKLES, BONES, TOES, Stage, at_rest, indices, leg_ratio, lengths
from laplacian import laplacian
from omni_jax.geometry.poses import unit
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.results.result import Result
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import Scene

RIGID = np.vstack([BONES, indices("left_hip", "right_hip"), indices("left_shoulder", "right_shoulder")])
ITERATIONS = 12
_HARD, _IN_PLACE, _SMOOTH = 300.0, 0.1, 2e-3
"""Factors on residuals, where the mesh's have 1: the constraints, the displacement, and its acceleration in m/s²."""
_FEET, _SOLES, _REST = 10.0, 0.3, 0.02
"""Costs in the IK, where other keypoints have 1."""
_TOE_HEIGHT = 0.005

Rows = tuple[sparse.sparray, np.ndarray]
"""`matrix @ displacement = wanted`, for the flat displacement (frames, keypoints, 3) from the scaled human."""


def _costs(human: np.ndarray, fps: float) -> sparse.sparray:
    """The mesh alone leaves the body free to drift, and jumps whenever its edges change."""
    mesh = sparse.kron(sparse.block_diag([sparse.coo_array(laplacian(frame)) for frame in human]), sparse.eye_array(3))
    same, width = sparse.eye_array(human.size, format="csr"), human[0].size
    steps = same[width:] - same[:-width]
    return sparse.vstack([mesh, _IN_PLACE * same, _SMOOTH * fps**2 * (steps[width:] - steps[:-width])])


def _pick(columns: np.ndarray, size: int) -> sparse.sparray:
    return sparse.eye_array(size, format="csr")[columns.ravel()]


def _bone_rows(human: np.ndarray, points: np.ndarray, wanted: np.ndarray) -> Rows:
    columns, (inner, outer) = np.arange(human.size).reshape(human.shape), RIGID.T
    along = unit(points[:, outer] - points[:, inner])
    project = sparse.kron(sparse.eye_array(along.size // 3), np.ones((1, 3))) @ sparse.diags_array(along.ravel())
    matrix = project @ (_pick(columns[:, outer], human.size) - _pick(columns[:, inner], human.size))
    return matrix, np.tile(wanted, len(human)) - matrix @ human.ravel()


def _foot_rows(human: np.ndarray, still: np.ndarray, down: np.ndarray, heights: np.ndarray) -> Rows:
    """Each array is (frames, toes and ankles). Those that are `still` stay put, and those `down` have their height."""
    columns, held = np.arange(human.size).reshape(human.shape)[:, TOES + ANKLES], still[1:] & still[:-1]
    steps = _pick(columns[1:][held][:, :2], human.size) - _pick(columns[:-1][held][:, :2], human.size)
    matrix = sparse.vstack([steps, _pick(columns[down][:, 2], human.size)])
    return matrix, np.r_[np.zeros(steps.shape[0]), heights[down]] - matrix @ human.ravel()


def _solve(normal: sparse.sparray, right: np.ndarray) -> np.ndarray:
    lower = sparse.tril(normal, format="coo")
    bands = np.zeros(((lower.row - lower.col).max() + 1, len(right)))
    bands[lower.row - lower.col, lower.col] = lower.data
    return solveh_banded(bands, right, lower=True)


def deformed(stage: Stage) -> np.ndarray:
    """(frames, keypoints, 3), by Gauss–Newton over the whole clip, with the constraints as stiff penalties."""
    human, robot, phases = stage.scaled.keypoints, at_rest(stage.robot), stage.phases
    costs, floors = _costs(human, stage.motion.fps), stage.floors(TOES + ANKLES)
    heights = floors + robot[0, TOES + ANKLES, 2] - robot[0, TOES[0], 2] + _TOE_HEIGHT
    still = np.hstack([phases.toes, phases.heels | (phases.flat == 1)])
    over_floor = human[:, TOES + ANKLES, 2] > floors - 0.02
    points, down = human, np.hstack([phases.toes, phases.flat == 1])
    for _ in range(ITERATIONS):
        matrices, wanted = zip(
            _bone_rows(human, points, lengths(robot, RIGID)), _foot_rows(human, still, down, heights)
        )
        hard = _HARD * sparse.vstack(matrices)
        moved = _solve(costs.T @ costs + hard.T @ hard, hard.T @ (_HARD * np.concatenate(wanted)))
        points = human + moved.reshape(human.shape)
        down = down | (over_floor & (points[:, TOES + ANKLES, 2] < heights))
    return points


def retarget(motion: Motion, scene: Scene, robot: Robot) -> Result:
    stage = Stage.of(motion, scene, robot, leg_ratio(motion, robot))
    rotations, targets = segment_rotations(stage), []
    for number, (name, positions) in enumerate(zip(KEYPOINTS, deformed(stage).swapaxes(0, 1))):
        costs = _FEET if number in TOES + ANKLES else 1.0, _SOLES * (number in TOES)
        targets.append(Target(robot.keypoints[name], positions, rotations.get(name, rotations["pelvis"]), [costs]))
    return stage.result(*follow(robot, targets, stage.start()[0], damping=1e-4, limited=False, rest_cost=_REST))
