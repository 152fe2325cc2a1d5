"""Grasps to choose from: sets of contact points near the human's, reached by the robot, ranked by the loads they bear.

The sets are the frames of one problem, so they are solved as one batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from omni_jax.geometry.poses import into_frame, placed
from omni_jax.hands.contact_sets import drawn_aims, idle_aims
from omni_jax.hands.episodes import Episodes, Hold
from omni_jax.hands.following import Posed
from omni_jax.hands.forces import NEAR, Grip, find_grip, needed_wrenches, weakness
from omni_jax.hands.grasp import Grasp
from omni_jax.hands.physics.world import World
from omni_jax.hands.robots.assembly import HandRobot
from omni_jax.hands.solving import Solved, solve_aims
from omni_jax.problem.problem import padded_length
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.solvers.solution import CROSSING

SETS = 144
_SCHEDULE = Schedule(most_iterations=26, warm_up=8, first_leeway=0.02, longest_step=0.4, patience=12.0)
_TOO_DEEP, _FOR_DEPTH = 0.0015, 30.0
"""Metres of penetration that rule a grasp out while there are others, and the weakness that a metre counts as."""
_WRENCHES = 6


@dataclass(frozen=True, eq=False)
class Candidates:
    """For holds that overlap in time, one for each hand."""

    robot: HandRobot
    episodes: Episodes
    holds: Sequence[Hold]
    free: Posed
    """It follows the human."""
    floating: Posed
    """The same, on the floating stand-in."""
    world: World
    """The stand-in's, with a margin of `NEAR`."""

    @cached_property
    def _lowest_frames(self) -> list[int]:
        """One in each half of the time that all the hands hold, in which they are nearest to the table."""
        clip, frames = (
            self.episodes.clip,
            np.arange(max(each.first for each in self.holds), min(each.last for each in self.holds) + 1),
        )
        local = [into_frame(clip.object_tracks[0], clip.hands[hold.side])[frames] for hold in self.holds]
        heights = placed(self.episodes.paths[0], np.median(np.hstack(local), axis=0))[..., 2].min(axis=1)
        return [int(half[heights[half].argmin()]) for half in np.array_split(frames, min(2, len(frames)))]

    @cached_property
    def _wrenches(self) -> np.ndarray:
        frames = np.linspace(min(hold.first for hold in self.holds), max(hold.last for hold in self.holds), _WRENCHES)
        return needed_wrenches(self.world, self.episodes.clip.object_tracks[0])[frames.astype(int)]

    def _reached(self, seed: int) -> tuple[list[tuple[Grasp, ...]], Solved]:
        robot, episodes, free = self.robot, self.episodes, self.free
        random, holds = np.random.default_rng(seed), {hold.side: hold for hold in self.holds}
        # One more set can make the problem as long as the clip's, and spare it a program of its own.
        shown = np.resize(self._lowest_frames, SETS + (padded_length(episodes.clip.frames) == padded_length(SETS + 1)))
        drawn = [
            drawn_aims(random, episodes, limb, holds[limb.side], free, shown)
            if limb.side in holds
            else idle_aims(limb, free, shown)
            for limb in robot.limbs
        ]
        objects, (aims, starts) = [(solid, path[shown]) for solid, path in episodes.objects], zip(*drawn)
        solved, each_hand = solve_aims(robot, free.rig, [*aims], np.hstack(starts), objects, None, _SCHEDULE), []
        for limb, gaps in zip(robot.limbs, solved.gaps):
            if limb.side in holds:
                wrists = np.linalg.inv(objects[0][1]) @ limb.wrists(free.rig, solved.joints)
                each_hand.append(
                    [
                        Grasp(holds[limb.side], *each)
                        for each in zip(wrists, solved.joints[:, limb.fingers], gaps < NEAR)
                    ]
                )
        return [*zip(*each_hand)], solved

    def _weakness(self, grasps: Sequence[Grasp]) -> float:
        """Also counts how far a hand is in the table, or in a second object, where it is lowest."""
        world, by_side = self.world, {limb.side: limb for limb in self.robot.floating.limbs}
        limbs, sunk = [by_side[grasp.hold.side] for grasp in grasps], 0.0
        own = np.any([world.below(limb.joints) for limb in limbs], axis=0)
        for frame in self._lowest_frames:
            joints, objects = (
                self.floating.joints[frame].copy(),
                [each[frame] for each in self.episodes.clip.object_tracks],
            )
            for grasp, limb in zip(grasps, limbs):
                joints[limb.joints] = grasp.joints(
                    limb, self.floating, self.episodes.paths[0], slice(frame, frame + 1)
                )[0]
            found = world.touches(joints, objects)
            sunk = max(sunk, -found.distances[own[found.bodies] & (found.others != 1)].min(initial=0))
        grip = Grip.joined([find_grip(world, joints, objects, limb.joints) for limb in limbs])
        return weakness(world, grip, objects[0], self._wrenches) + _FOR_DEPTH * sunk

    def ranked(self, seed: int) -> list[tuple[Grasp, ...]]:
        """The best come first."""
        sets, solved = self._reached(seed)
        depths = np.max(
            [check.misses for check in solved.checks if check.unit == "m" and check.name != CROSSING], axis=0
        )
        sound = np.flatnonzero(depths <= max(_TOO_DEEP, np.sort(depths)[SETS // 8]))
        scores = [self._weakness(sets[each]) + _FOR_DEPTH * depths[each] for each in sound]
        return [sets[each] for each in sound[np.argsort(scores)]]
