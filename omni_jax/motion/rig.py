"""A tree of joints with rotations, as BVH and SMPL files have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True, eq=False)
class Rig:
    """A parent comes before its children, and a root's is -1."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    positions: np.ndarray
    """(frames, joints, 3) in the world."""
    rotations: tuple[Rotation, ...]
    """For each joint, `world_from_joint` in each frame."""

    @staticmethod
    def posed(names: Sequence[str], parents: Sequence[int], local: Iterable[tuple[np.ndarray, Rotation]]) -> Rig:
        """From each joint's offset (3,) or (frames, 3) and rotations, in its parent's frame."""
        positions: list[np.ndarray] = []
        rotations: list[Rotation] = []
        for parent, (offset, turn) in zip(parents, local):
            if parent >= 0:
                offset, turn = positions[parent] + rotations[parent].apply(offset), rotations[parent] * turn
            positions.append(np.broadcast_to(offset, (len(turn), 3)))
            rotations.append(turn)
        return Rig(tuple(names), tuple(parents), np.stack(positions, axis=1), tuple(rotations))

    @cached_property
    def glimpses(self) -> np.ndarray:
        """The positions in a few frames from all over the clip."""
        return self.positions[:: -(-len(self.positions) // 100)]

    def distance(self, first: int, second: int) -> float:
        return float(np.median(np.linalg.norm(self.glimpses[:, first] - self.glimpses[:, second], axis=1)))

    def lineage(self, joint: int) -> list[int]:
        """From the root down to the joint."""
        line = [joint]
        while self.parents[line[-1]] >= 0:
            line.append(self.parents[line[-1]])
        return line[::-1]

    def fork(self, first: int, second: int) -> int:
        """The lowest joint that is above both, or -1."""
        return max({*self.lineage(first)} & {*self.lineage(second)}, default=-1)

    def below(self, joint: int) -> list[int]:
        found = {joint}
        for other in range(joint + 1, len(self.parents)):
            if self.parents[other] in found:
                found.add(other)
        return sorted(found - {joint})
