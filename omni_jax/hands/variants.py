"""The human's clip with the object moved, turned or resized. Near the object, the hands go along with it."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from omni_jax.geometry.poses import MIRROR, as_poses, into_frame, placed
from omni_jax.hands.clips.clip import HandClip
from omni_jax.hands.episodes import Episodes
from omni_jax.motion.skeletons import SIDES
from omni_jax.problem.layout import ObjectLayout
from omni_jax.problem.variants import Variant
from omni_jax.timeline import eased

_ALONG, _STEADY = (0.3, 0.05), 0.15
"""Metres from the object between which a hand comes to go along with it, and seconds over which that is smoothed."""


def mirrored(clip: HandClip) -> HandClip:
    hands = {side: clip.hands[other] @ MIRROR for side, other in zip(SIDES, SIDES[::-1]) if other in clip.hands}
    tracks = tuple(poses * [1, -1, 1, 1, -1, 1, -1] for poses in clip.object_tracks)
    return replace(clip, hands=hands, object_tracks=tracks, stretch=MIRROR @ clip.stretch)


def varied(episodes: Episodes, variant: Variant) -> HandClip:
    """In the world of the clip that the `episodes` are of. Forward is from the wrists' first place to the object."""
    clip, mesh, path = episodes.clip, episodes.solids[0].mesh, episodes.paths[0][:, :3].copy()
    path[..., 3] = placed(path, mesh.centre[None])[:, 0]
    held = np.column_stack([episodes.holding(side) for side in clip.hands])
    wrists = np.mean([points[0, 0] for points in clip.hands.values()], axis=0) * [1, 1, 0]
    layout = ObjectLayout.of(mesh.outline - mesh.centre, path, held, np.tile(wrists, (clip.frames, 1)), clip.fps)
    new, hands = layout.place(variant, None), {}
    stretch, path = np.asarray(new.stretch), np.array(new.world_from_mesh)
    path[..., 3] -= path[..., :3] @ stretch @ mesh.centre
    for side, points in clip.hands.items():
        near = eased(episodes.nearness[side].distances.min(axis=(1, 2)), *_ALONG)
        share = np.minimum(1.1 * gaussian_filter1d(near, _STEADY * clip.fps, mode="nearest"), 1)[:, None, None]
        hands[side] = points + share * (placed(path, into_frame(clip.object_tracks[0], points) @ stretch.T) - points)
    changed = replace(
        clip, hands=hands, object_tracks=(as_poses(path), *clip.object_tracks[1:]), stretch=stretch @ clip.stretch
    )
    return changed.moved(np.eye(3), episodes.origin)
