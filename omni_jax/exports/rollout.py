"""A result at a tracker's frame rate, with its bodies' poses and velocities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import make_interp_spline

from omni_jax.exports.in_between import mended
from omni_jax.geometry.poses import angular_velocities, rates, unit, without_flips
from omni_jax.motion.motion import frames_at
from omni_jax.results.result import Result


def resampled(result: Result, fps: float) -> Result:
    """By a cubic spline, since straight lines would make the velocities jump. It has only what an export needs.

    The new frames of a result that is feasible are made so too.
    """
    given, qpos = np.arange(len(result.qpos)), result.qpos.copy()
    wanted, nq = frames_at(len(qpos), result.fps, fps), result.robot.linkage.model.nq
    turns = [slice(first + 3, first + 7) for first in (0, *range(nq, qpos.shape[1], 7))]
    for turn in turns:
        qpos[:, turn] = without_flips(qpos[:, turn])
    qpos = make_interp_spline(given, qpos, k=min(3, len(given) - 1))(wanted)
    for turn in turns:
        qpos[:, turn] = unit(qpos[:, turn])
    qpos[:, 7:nq] = qpos[:, 7:nq].clip(result.joints.min(axis=0), result.joints.max(axis=0))
    before, after = np.floor(wanted + 1e-9).astype(int), np.ceil(wanted - 1e-9).astype(int)
    phases = {
        name: getattr(result, name)[before] & getattr(result, name)[after] for name in ("planted", "hand_contact")
    }
    human = make_interp_spline(given, result.human_keypoints, k=1, check_finite=False)(wanted)
    checks = tuple(check._replace(misses=check.misses[before]) for check in result.checks)
    timed = replace(result, qpos=qpos, fps=fps, human_keypoints=human, contacts=None, checks=checks, **phases)
    if not (result.feasible and (before != after).any()):
        return timed
    return mended(result, timed, wanted)


@dataclass(frozen=True, eq=False)
class Rollout:
    """Velocities are central differences of the poses, in the world's axes."""

    result: Result

    @cached_property
    def _states(self) -> np.ndarray:
        return self.result.robot.linkage.body_states(self.result.qpos)

    def bodies(self, which: list[int], at_centre: bool) -> dict[str, np.ndarray]:
        """The four arrays that trackers share. The linear velocity is of the origin, or of the centre of mass."""
        states = self._states[:, which]
        return velocity_arrays(
            "body", states[..., :7], states[..., 7:] if at_centre else states[..., :3], self.result.fps
        )


def velocity_arrays(kind: str, poses: np.ndarray, points: np.ndarray, fps: float) -> dict[str, np.ndarray]:
    turns = without_flips(poses[..., 3:])
    return {
        f"{kind}_pos_w": poses[..., :3],
        f"{kind}_quat_w": turns,
        f"{kind}_lin_vel_w": rates(points, fps),
        f"{kind}_ang_vel_w": angular_velocities(turns, fps),
    }
