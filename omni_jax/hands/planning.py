"""From a clip's episodes to a robot's trajectory and its joint targets. docs/hands.md describes the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from omni_jax.choices import Engine
from omni_jax.hands.approach import MARGIN, hand_path
from omni_jax.hands.candidates import Candidates
from omni_jax.hands.episodes import Episodes, Hold
from omni_jax.hands.finishing import finish
from omni_jax.hands.following import Posed, follow, keypoints_of, remounted
from omni_jax.hands.forces import NEAR, squeeze
from omni_jax.hands.grasp import Grasp
from omni_jax.hands.physics.playing import Trial, following
from omni_jax.hands.physics.verdict import Replay, replays_of
from omni_jax.hands.physics.world import Matter, World
from omni_jax.hands.robots.assembly import HandRobot
from omni_jax.hands.scaling import Scaled, scaled_hand, tip_columns
from omni_jax.hands.solving import Solved
from omni_jax.robot.rig import Rig

_AT_ONCE, _FINISHED = 4, 4
"""How many grasps MuJoCo replays together, and the most that are solved on the real rig."""
_CLOSE_ENOUGH = 0.05
"""A drift, as a share of the object's diameter, at which the search ends. It grows as the search goes on."""

Grasps = tuple[Grasp, ...]


class Plan(NamedTuple):
    """In the table's frame."""

    rig: Rig
    solved: Solved
    targets: np.ndarray
    replay: Replay | None
    """None without an object."""

    @property
    def badness(self) -> tuple[bool, bool, float]:
        infeasible = any(len(check.failing_frames) for check in self.solved.checks)
        return (infeasible, *_badness(self.replay)) if self.replay else (infeasible, False, 0.0)


def _badness(replay: Replay) -> tuple[bool, float]:
    return not replay.success, replay.drift


def _together(holds: Sequence[Hold]) -> Iterator[list[Hold]]:
    """Each hold, with the other hand's that overlaps it most."""
    waiting = list(holds)
    while waiting:
        hold = waiting.pop(0)
        shared = {each: min(each.last, hold.last) - each.first for each in waiting if each.side != hold.side}
        partners = [each for each in shared if shared[each] == max(shared.values()) > 0][:1]
        waiting = [each for each in waiting if each not in partners]
        yield [hold, *partners]


@dataclass(frozen=True, eq=False)
class Planner:
    robot: HandRobot
    episodes: Episodes
    matter: Matter
    seed: int = 0
    engine: Engine = "mujoco"
    """For the search's replays."""

    @cached_property
    def _scaled(self) -> list[Scaled]:
        return [scaled_hand(limb.hand, self.episodes, limb.side) for limb in self.robot.limbs]

    @cached_property
    def _free(self) -> Posed:
        return follow(self.robot, self.episodes, self._scaled, hindered=False)[0]

    @cached_property
    def _floating(self) -> Posed:
        """Grasps are tried on a floating stand-in, which needs no solve to follow a path."""
        return remounted(self.robot.floating, self.episodes, self.robot, self._free)

    @cached_property
    def _worlds(self) -> dict[float, World]:
        """The stand-in's, by their margins."""
        return {margin: self._world(self._floating.rig, margin) for margin in (0, NEAR, MARGIN)}

    def _world(self, rig: Rig, margin: float = 0.0) -> World:
        return World(rig, self.episodes.solids, self.matter, self.episodes.clip.fps, margin)

    def _targets(self, robot: HandRobot, world: World, joints: np.ndarray, squeezing: bool) -> np.ndarray:
        assert world.rig is not None
        targets = following(world, joints)
        if squeezing:
            targets += squeeze(robot, world, joints, self.episodes.clip.object_tracks, self.episodes.holds)
        return targets.clip(*(each[world.rig.driven] for each in world.rig.ranges))

    def _plan(self, rig: Rig, solved: Solved, squeezing: bool) -> Plan:
        targets = self._targets(self.robot, self._world(rig, NEAR), solved.joints, squeezing)
        trial = Trial(self._world(rig), solved.joints, targets, self.episodes.clip.object_tracks)
        return Plan(
            rig, solved, targets, replays_of([trial], [self.episodes.handled], "mujoco")[0] if trial.tracks else None
        )

    def _guide(self, grasps: Sequence[Grasp]) -> Posed:
        paths = []
        for limb in self.robot.floating.limbs:
            own = sorted((each for each in grasps if each.hold.side == limb.side), key=lambda each: each.hold.first)
            paths.append(hand_path(self.episodes, self._worlds[MARGIN], self._floating, limb, own))
        return self._floating._replace(joints=np.hstack(paths))

    def _trial(self, grasps: Sequence[Grasp], frames: slice) -> Trial:
        joints, tracks = self._guide(grasps).joints, [each[frames] for each in self.episodes.clip.object_tracks]
        targets = self._targets(self.robot.floating, self._worlds[NEAR], joints, squeezing=True)
        return Trial(self._worlds[0], joints[frames], targets[frames], tracks)

    def _searched(self, options: list[Grasps], others: list[Grasp], most: int) -> list[Grasps]:
        """Replay the best few, a batch at a time, until one is good enough. Returns them from the best replay down."""
        holds, second, tried = [grasp.hold for grasp in options[0]], round(self.episodes.clip.fps), list[Replay]()
        frames = slice(max(min(hold.first for hold in holds) - second, 0), max(hold.last for hold in holds) + second)
        at_once = _AT_ONCE if self.engine == "mujoco" else max(most, 1)
        for first in range(0, min(most, len(options)), at_once):
            trials = [self._trial([*each, *others], frames) for each in options[first : min(first + at_once, most)]]
            tried += replays_of(trials, [self.episodes.handled[frames]] * len(trials), self.engine)
            if any(each.success and each.drift < _CLOSE_ENOUGH * each.diameter * (1 + first / 8) for each in tried):
                break
        return [options[each] for each in sorted(range(len(tried)), key=lambda each: _badness(tried[each]))] or options

    @cached_property
    def _ranked(self) -> list[list[Grasps]]:
        return [
            Candidates(self.robot, self.episodes, holds, self._free, self._floating, self._worlds[NEAR]).ranked(
                self.seed
            )
            for holds in _together(self.episodes.holds)
        ]

    def with_grasps(self, replays: int) -> Plan:
        """`replays` is the most grasps that are tried in physics for each hold."""
        groups = list(self._ranked)
        for number, options in enumerate(groups):
            others = [grasp for other, each in enumerate(groups) if other != number for grasp in each[0]]
            groups[number] = self._searched(options, others, replays)
        plans: list[Plan] = []
        for rank in range(min(_FINISHED if replays else 1, max(map(len, groups), default=_FINISHED))):
            grasps = [grasp for each in groups for grasp in each[min(rank, len(each) - 1)]]
            posed, solved = finish(
                self.robot, self.episodes, self._guide(grasps), grasps, caution=0 if groups else rank
            )
            plans.append(self._plan(posed.rig, solved, squeezing=True))
            if not any(plans[-1].badness[:2]):
                break
        return min(plans, key=lambda plan: plan.badness)

    def without_squeeze(self, plan: Plan) -> Plan:
        return self._plan(plan.rig, plan.solved, squeezing=False)

    def by_kinematics(self) -> Plan:
        posed, solved = follow(self.robot, self.episodes, self._scaled, hindered=True)
        return self._plan(posed.rig, solved, squeezing=False)

    def fingertip_errors(self, plan: Plan) -> np.ndarray:
        """(frames, tips): metres from the scaled human's."""
        errors = []
        for limb, scaled in zip(self.robot.limbs, self._scaled):
            keypoints = keypoints_of(limb, plan.rig, plan.solved.joints)
            errors.append(np.linalg.norm(keypoints - scaled.keypoints, axis=2)[:, tip_columns(limb.hand)])
        return np.hstack(errors)
