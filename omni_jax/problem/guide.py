"""Match the robot's body to the human's, so that each limb can start on the human's side of a chair's leg."""

from itertools import pairwise

import numpy as np

from omni_jax.geometry.poses import IDENTITY
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import HANDS, KEYPOINTS, SIDES
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites

_NAMES = (*KEYPOINTS, "left_palm", "right_palm")
_HEAD = 1.6
"""How far the trunk's line runs, with the shoulders at 1."""


def _bones() -> tuple[np.ndarray, np.ndarray]:
    """The start and the end of each, as weights on `_NAMES`."""
    at = dict(zip(_NAMES, np.eye(len(_NAMES))))
    chains = (("hip", "knee", "ankle", "toe"), ("shoulder", "elbow", "wrist", "palm"))
    bones = [(at[f"{side}_{a}"], at[f"{side}_{b}"]) for side in SIDES for chain in chains for a, b in pairwise(chain)]
    hips, shoulders = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "shoulder"))
    starts, ends = zip(*bones, (hips, hips + _HEAD * (shoulders - hips)))
    return np.array(starts), np.array(ends)


def guide_points(motion: Motion, robot: Robot) -> np.ndarray:
    """(frames, packs, 3): for each pack of patches, the matching point of the human's skeleton, in the source."""
    rest, patches, parts = np.r_[IDENTITY, robot.rest_pose][None], robot.patches, robot.parts
    joints = np.vstack([robot.linkage.locate(robot.sites(KEYPOINTS), rest)[0], robot.linkage.locate(parts.sites, rest)[0, HANDS]])
    (centres,) = robot.linkage.locate(Sites(patches.links, np.mean(patches.balls[:3], axis=1).T), rest)
    starts, ends = _bones()
    along, offsets = (ends - starts) @ joints, centres[:, None] - starts @ joints
    shares = ((offsets * along).sum(axis=2) / (np.square(along).sum(axis=1) + 1e-12)).clip(0, 1)
    bone = np.square(offsets - shares[..., None] * along).sum(axis=2).argmin(axis=1)
    weights = starts[bone] + np.take_along_axis(shares, bone[:, None], axis=1) * (ends - starts)[bone]
    return weights @ np.concatenate([motion.keypoints(KEYPOINTS), motion.palms()], axis=1)
