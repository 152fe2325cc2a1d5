"""A floating hand's way to each grasp and away from it, which keeps clear of the object.

The way is found from the grasp outward, in small steps that each push the hand out of what it is near: first the
fingers open, and then the hand draws back and joins the human's path. So no finger jumps through a thin wall.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.optimize import nnls

from omni_jax.geometry.poses import unit
from omni_jax.hands.episodes import Episodes
from omni_jax.hands.following import Posed
from omni_jax.hands.grasp import Grasp
from omni_jax.hands.physics.world import World
from omni_jax.hands.robots.assembly import Limb
from omni_jax.scene.probe import UP
from omni_jax.timeline import eased

MARGIN, CLEARANCE, _OVER_TABLE = 0.016, 0.008, 0.004
"""Metres: how far a step looks, and what the hand keeps from objects and from the table."""
_OPENING, _LEAVING, _JOINING = 0.17, (0.07, 0.35), (0.3, 1.0)
"""Seconds from a grasp: until the clearance is kept, while the wrist speeds up, and while it joins the human's."""
_DRAW_BACK, _CALM = 0.05, 0.2
"""Metres, and the seconds over which a touching hand's hinges are smoothed."""
_STEPS, _SPEEDS, _EASE = (0.008, 0.05, 0.1), (0.6, 2.0, 5.0), (0.004, 0.03, 0.15)
"""For slides, the wrist's hinges and fingers: the longest step, the speed of catching up, and how readily they give."""
_MOST_STEPS, _MOST_CONTACTS = 8, 40
_GIVE, _SLACK = 0.001, 0.2
"""How readily a contact or a limit gives, and from how far inside it a step ignores it."""


@dataclass(frozen=True, eq=False)
class _Walker:
    """One hand's servos, among the objects."""

    episodes: Episodes
    world: World
    free: Posed
    limb: Limb

    @cached_property
    def servos(self) -> np.ndarray:
        driven = self.free.rig.driven
        return np.flatnonzero((driven >= self.limb.joints.start) & (driven < self.limb.joints.stop))

    @cached_property
    def joints(self) -> np.ndarray:
        return self.free.rig.driven[self.servos]

    @cached_property
    def kinds(self) -> np.ndarray:
        return np.minimum((self.joints - self.limb.joints.start) // 3, 2)

    @cached_property
    def _touching(self) -> np.ndarray:
        """(frames, servos): 1 for the hinges around a touch, where a straight finger would buckle either way."""
        touching, fps = self.episodes.touching(self.limb.side).any(axis=1), self.episodes.clip.fps
        near = maximum_filter1d(1.0 * touching, int(2 * _JOINING[0] * fps) + 1)
        return gaussian_filter1d(near, _CALM * fps / 2, mode="nearest")[:, None] * (self.kinds > 0)

    @cached_property
    def ease(self) -> np.ndarray:
        """(frames, servos)."""
        return np.take(_EASE, self.kinds) * (1 - 0.95 * self._touching)

    @cached_property
    def human(self) -> np.ndarray:
        """(frames, servos): the path to follow."""
        given = self.free.joints[:, self.joints]
        calm = gaussian_filter1d(given, _CALM * self.episodes.clip.fps, axis=0, mode="nearest")
        return given + self._touching * (calm - given)

    def whole(self, values: np.ndarray, frame: int | slice) -> np.ndarray:
        joints = self.free.joints[frame].copy()
        joints[..., self.joints] = values
        return self.free.rig.couplings.applied(joints)

    def step(self, values: np.ndarray, wanted: np.ndarray, frame: int, share: float) -> np.ndarray:
        """The step nearest to the wanted one that keeps a `share` of the clearance, by the dual of that problem."""
        world, (lower, upper) = self.world, (each[self.joints] for each in self.free.rig.ranges)
        found = world.touches(self.whole(values, frame), [track[frame] for track in self.episodes.clip.object_tracks])
        found = found.where(world.below(self.limb.joints)[found.bodies])
        wanted = np.clip(values + wanted, lower, upper) - values
        if not len(found.bodies):
            return values + wanted
        found, ease = found.where(np.argsort(found.distances)[:_MOST_CONTACTS]), self.ease[frame]
        rates = world.torques(found.bodies, found.points, found.normals)[:, self.servos]
        short = np.minimum(share * np.where(found.others, CLEARANCE, _OVER_TABLE) - found.distances, _STEPS[0] / 2)
        rows = np.vstack([rates, np.eye(len(values)), -np.eye(len(values))])
        least = np.r_[short, lower - values, values - upper] - rows @ wanted
        rows, least = (rows * ease)[least > -_SLACK] / _GIVE, least[least > -_SLACK] / _GIVE
        pushes = nnls(np.vstack([rows.T, np.eye(len(rows))]), np.r_[np.zeros(len(values)), least])[0]
        return np.clip(values + wanted + ease * (pushes @ rows), lower, upper)

    def walk(self, frames: np.ndarray, start: np.ndarray, back: np.ndarray | None = None) -> np.ndarray:
        """(frames, servos), from the first of the `frames`. If that ends a grasp, the hand leaves it toward `back`."""
        fps, human = self.episodes.clip.fps, self.human[frames]
        seconds = np.arange(len(frames)) / fps + (back is None) * _JOINING[1]
        goals = human + eased(seconds, *_JOINING[::-1])[:, None] * (start - human[0])
        if back is not None:
            goals[:, :3] += (eased(seconds, *_LEAVING) * eased(seconds, *_JOINING[::-1]))[:, None] * _DRAW_BACK * back
        longest, path = np.take(_STEPS, self.kinds), [start]
        for number, frame in enumerate(frames[1:], 1):
            values, pace = path[-1], eased(seconds[number], *_LEAVING)
            behind = goals[number - 1] - values
            for kind, speed in enumerate(_SPEEDS):
                own = self.kinds == kind
                behind[own] *= min(1, speed / fps / (np.linalg.norm(behind[own], 2 if kind < 2 else np.inf) + 1e-9))
            wanted = pace * (goals[number] - goals[number - 1] + behind)
            steps = int(np.clip(np.ceil(np.abs(wanted / longest).max()), 1, _MOST_STEPS))
            for _ in range(steps):
                values = self.step(values, wanted / steps, frame, min(seconds[number] / _OPENING, 1))
            path.append(values)
        return np.array(path)

    def leave(self, grasp: Grasp, frames: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Away from the palm's side and from the fingers' ends, and somewhat up."""
        axes = (self.episodes.paths[0][frames[0]] @ grasp.object_from_wrist)[:3, :3]
        return self.walk(frames, start, unit(0.5 * UP - axes @ unit(np.array([self.limb.hand.side is not None, 0, 1]))))

    def idle(self) -> np.ndarray:
        """From where it is furthest from the object, in both directions."""
        frames, near = np.arange(len(self.free.joints)), self.episodes.nearness[self.limb.side]
        first = int(near.distances.min(axis=(1, 2)).argmax())
        start = self.human[first]
        for _ in range(_MOST_STEPS * 2):
            start = self.step(start, 0 * start, first, 1.0)
        return np.vstack([self.walk(frames[first::-1], start)[:0:-1], self.walk(frames[first:], start)])


def hand_path(episodes: Episodes, world: World, free: Posed, limb: Limb, grasps: Sequence[Grasp]) -> np.ndarray:
    """(frames, the limb's joints), through its `grasps` in order of time. `world` has `MARGIN`."""
    walker, path, frames = _Walker(episodes, world, free, limb), episodes.paths[0], np.arange(len(free.joints))
    own = walker.joints - limb.joints.start
    values = free.joints[:, walker.joints] if grasps else walker.idle()
    for grasp in grasps:
        values[grasp.hold.frames] = grasp.joints(limb, free, path, grasp.hold.frames)[:, own]
    exact = values.copy()
    for before, after in zip([None, *grasps], [*grasps, None]) if grasps else ():
        between = frames[before.hold.last if before else 0 : after.hold.first + 1 if after else None]
        ways = [walker.leave(before, between, exact[between[0]])] if before else []
        ways += [walker.leave(after, between[::-1], exact[between[-1]])[::-1]] if after else []
        values[between] = ways[0] + eased(np.linspace(0, 1, len(between)), 0.35, 0.65)[:, None] * (ways[-1] - ways[0])
    values = gaussian_filter1d(values, 0.03 * episodes.clip.fps, axis=0, mode="nearest")
    values[episodes.holding(limb.side)] = exact[episodes.holding(limb.side)]
    return walker.whole(values, slice(None))[:, limb.joints]
