"""From a clip's episodes to a robot's trajectory and its joint targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from omni_jax.geometry.poses import placed
from omni_jax.hands import approach
from omni_jax.hands.candidates import Grasp, ranked_grasps
from omni_jax.hands.episodes import Episodes, Hold
from omni_jax.hands.following import TIP, Posed, carried, follow, keypoint_weights, posture_weights
from omni_jax.hands.forces import squeeze
from omni_jax.hands.physics.playing import Trial, following, play
from omni_jax.hands.physics.verdict import Replay, judge, without_robot
from omni_jax.hands.physics.world import Matter, World
from omni_jax.hands.robots.rig import HandRobot, Limb, Rig
from omni_jax.hands.scaling import Scaled, keypoint_sites, scaled_hand, tip_columns
from omni_jax.hands.solving import Aims, Solved, solve_aims
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.timeline import eased

Method = Literal["forces", "contacts", "kinematics"]
_AT_ONCE, _FINISHED = 4, 3
"""How many grasps are replayed together, and the most that are solved on the real rig."""
_CLOSE_ENOUGH = 0.06
"""A drift, as a share of the object's diameter, at which the search ends."""
_POLISH = Schedule(
    most_iterations=30,
    warm_up=0,
    escape=0,
    scaffold=0,
    first_firmness=0.03,
    first_leeway=0.01,
    longest_step=0.2,
    patience=5.0,
)
_LIGHTLY = 0.001
"""Metres that a touching finger stays off the surface, so that its servo's error does not push."""


class Plan(NamedTuple):
    """In the table's frame."""

    rig: Rig
    solved: Solved
    targets: np.ndarray
    replay: Replay | None = None
    """Where the search has had one."""


@dataclass(frozen=True, eq=False)
class Planner:
    robot: HandRobot
    episodes: Episodes
    matter: Matter
    seed: int = 0

    @cached_property
    def scaled(self) -> list[Scaled]:
        return [scaled_hand(limb.hand, self.episodes, limb.side) for limb in self.robot.limbs]

    def _world(self, rig: Rig, margin: float = 0.0) -> World:
        return World(rig, self.episodes.solids, self.matter, self.episodes.clip.fps, margin)

    def _remounted(self, robot: HandRobot, source: HandRobot, posed: Posed) -> Posed:
        wrists = [limb.wrists(posed.rig, posed.joints) for limb in source.limbs]
        return carried(robot, self.episodes, wrists, [posed.joints[:, limb.fingers] for limb in source.limbs])

    @cached_property
    def _free(self) -> Posed:
        return follow(self.robot, self.episodes, self.scaled, hindered=False)[0]

    @cached_property
    def _floating(self) -> Posed:
        return self._remounted(self.robot.floating, self.robot, self._free)

    @cached_property
    def _worlds(self) -> tuple[World, World, World]:
        """The floating stand-in's: to play in, to find contacts in, and to find a way in."""
        return (
            self._world(self._floating.rig),
            self._world(self._floating.rig, 0.003),
            self._world(self._floating.rig, approach.MARGIN),
        )

    @cached_property
    def _holding(self) -> np.ndarray:
        return np.any(
            [
                self.episodes.holding(side) | self.episodes.touching(side).any(axis=1)
                for side in self.episodes.clip.hands
            ],
            axis=0,
        )

    def _targets(self, robot: HandRobot, world: World, joints: np.ndarray, squeezing: bool) -> np.ndarray:
        assert world.rig is not None
        targets = following(world, joints)
        if squeezing:
            targets += squeeze(robot, world, joints, self.episodes.clip.object_tracks, self.episodes.holds)
        return targets.clip(*(each[world.rig.driven] for each in world.rig.ranges))

    def _guide(self, grasps: Sequence[Grasp]) -> np.ndarray:
        """The floating stand-in's joints."""
        paths = []
        for number, limb in enumerate(self.robot.floating.limbs):
            own = sorted((each for each in grasps if each.hold.side == limb.side), key=lambda each: each.hold.first)
            paths.append(approach.hand_path(self.episodes, self._worlds[2], self._floating, number, limb, own))
        return np.hstack(paths)

    def _replays(self, world: World, motions: Sequence[tuple[np.ndarray, np.ndarray]], frames: slice) -> list[Replay]:
        tracks = [track[frames] for track in self.episodes.clip.object_tracks]
        trials = [Trial(world, joints[frames], targets[frames], tracks) for joints, targets in motions]
        alone = without_robot(trials[0])
        return [judge(trial, qpos, self._holding[frames], alone) for trial, qpos in zip(trials, play(trials))]

    def _groups(self) -> Iterator[list[Hold]]:
        """Each hold, with the other hand's that overlaps it most."""
        waiting = list(self.episodes.holds)
        while waiting:
            hold = waiting.pop(0)
            shared = {each: min(each.last, hold.last) - each.first for each in waiting if each.side != hold.side}
            partners = [each for each in shared if shared[each] == max(shared.values()) > 0][:1]
            waiting = [each for each in waiting if each not in partners]
            yield [hold, *partners]

    def _searched(self, options: list[tuple[Grasp, ...]], others: list[Grasp], most: int) -> list[tuple[Grasp, ...]]:
        """Replay the best few, a batch at a time, until one is good enough. Returns them from the best replay down."""
        holds, fps, tried = [grasp.hold for grasp in options[0]], self.episodes.clip.fps, list[Replay]()
        frames = slice(
            max(round(min(hold.first for hold in holds) - fps), 0), round(max(hold.last for hold in holds) + fps)
        )
        for first in range(0, min(most, len(options)), _AT_ONCE):
            guides = [self._guide([*each, *others]) for each in options[first : min(first + _AT_ONCE, most)]]
            motions = [(each, self._targets(self.robot.floating, self._worlds[1], each, True)) for each in guides]
            tried += self._replays(self._worlds[0], motions, frames)
            if any(each.success and each.drift < _CLOSE_ENOUGH * each.diameter * (1 + first / 8) for each in tried):
                break
        order = sorted(range(len(tried)), key=lambda each: _badness(tried[each]))
        return [options[each] for each in order] or options[:1]

    def _aims(self, limb: Limb, posed: Posed, keypoints: np.ndarray, grasps: Sequence[Grasp]) -> Aims:
        """Keep to the guide. What a grasp has on the object stays on it, and a touching tip goes to the human's place."""
        episodes, used, fps = self.episodes, [finger.human for finger in limb.hand.fingers], self.episodes.clip.fps
        aims = Aims.of(
            keypoints,
            keypoint_weights(limb, 0.5 * TIP, 0.3 * TIP, TIP),
            posed.joints[:, limb.joints],
            posture_weights(limb, 0.01, 1.0),
        )
        holding = episodes.holding(limb.side)
        away = distance_transform_edt(~holding) / fps if holding.any() else np.full(len(holding), np.inf)
        aims.clearances += approach.CLEARANCE / 2 * eased(away, 0.05, 0.3)[:, None]
        for grasp in grasps:
            aims.wrap_weights[grasp.hold.frames] += 0.5 * TIP * grasp.wrapping * (grasp.hold.side == limb.side)
        touching = gaussian_filter1d(1.0 * episodes.touching(limb.side)[:, used], 0.07 * fps, axis=0, mode="nearest")
        places = placed(episodes.paths[0], episodes.nearness[limb.side].points[:, used, 3])
        tips = tip_columns(limb.hand)
        aims.keypoints[:, tips] += touching[..., None] * (places - aims.keypoints[:, tips])
        aims.keypoint_weights[:, tips] *= 1 + 5 * touching
        aims.wrap_weights[:, 3::3] += 10 * TIP * touching**4
        aims.clearances[:, :-1] += np.minimum(4 * touching, 1) * (_LIGHTLY - aims.clearances[:, :-1])
        return aims

    def _finished(self, grasps: Sequence[Grasp], squeezing: bool) -> Plan:
        """Solve the real rig's whole trajectory along the guide, under all the hard constraints."""
        robot, episodes, guide = self.robot, self.episodes, self._floating._replace(joints=self._guide(grasps))
        posed = self._remounted(robot, robot.floating, guide)
        aims = [
            self._aims(
                limb, posed, guide.rig.locate(stand_in.sites(keypoint_sites(limb.hand)), guide.joints)[..., 3], grasps
            )
            for limb, stand_in in zip(robot.limbs, robot.floating.limbs)
        ]
        solved = solve_aims(
            robot, posed.rig, aims, posed.joints, [*zip(episodes.solids, episodes.paths)], episodes.clip.fps, _POLISH
        )
        return Plan(posed.rig, solved, self._targets(robot, self._world(posed.rig, 0.003), solved.joints, squeezing))

    def without_squeeze(self, plan: Plan) -> Plan:
        return Plan(plan.rig, plan.solved, self._targets(self.robot, self._world(plan.rig), plan.solved.joints, False))

    def by_kinematics(self) -> Plan:
        posed, solved = follow(self.robot, self.episodes, self.scaled, hindered=True)
        return Plan(posed.rig, solved, self._targets(self.robot, self._world(posed.rig), solved.joints, False))

    def with_grasps(self, replays: int) -> Plan:
        """`replays` is the most grasps that are tried in physics for each hold."""
        groups = [
            ranked_grasps(self.robot, self.episodes, holds, self._free, self._floating, self._worlds[1], self.seed)
            for holds in self._groups()
        ]
        for number, options in enumerate(groups):
            others = [grasp for other, each in enumerate(groups) if other != number for grasp in each[0]]
            groups[number] = self._searched(options, others, replays)
        plans = []
        for rank in range(min(_FINISHED, max(map(len, groups), default=1))):
            plan = self._finished(
                [grasp for each in groups for grasp in each[min(rank, len(each) - 1)]], squeezing=True
            )
            replay = self._replays(self._world(plan.rig), [(plan.solved.joints, plan.targets)], slice(None))[0]
            plans.append(
                (
                    any(len(check.failing_frames) for check in plan.solved.checks),
                    _badness(replay),
                    rank,
                    plan._replace(replay=replay),
                )
            )
            if replay.success and not plans[-1][0]:
                break
        return min(plans)[-1]


def _badness(replay: Replay) -> tuple[bool, float]:
    return not replay.success, replay.drift
