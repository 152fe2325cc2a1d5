"""Generated clips of hands, and the layouts that they are written in."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import trimesh

from omni_jax.geometry.poses import as_matrices, placed, square

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))

from hand_clips.clips import generated
from hands import robot_named

robot_named = cache(robot_named)


@cache
def made(kind, seed=0):
    return generated(kind, seed)[0]


def then_backward(clip):
    """The object is carried there, and then back."""
    hands = {side: np.vstack([points, points[::-1]]) for side, points in clip.hands.items()}
    return replace(clip, hands=hands, object_tracks=tuple(np.vstack([each, each[::-1]]) for each in clip.object_tracks))


def write_mesh(mesh, path, scale=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(scale * mesh.vertices, mesh.faces, process=False).export(path)
    return path


def write_npz(clip, folder, **changes):
    arrays = {**clip.hands, "object_pose": square(as_matrices(clip.object_tracks[0])), "fps": clip.fps} | changes
    np.savez(folder / "clip.npz", **{key: value for key, value in arrays.items() if value is not None})
    return folder / "clip.npz", write_mesh(clip.meshes[0], folder / "thing.obj")


def write_h2o(clip, root, tilted, poses_folder="obj_pose_rt"):
    """`tilted` takes the clip's world to the dataset's. The camera sways, and looks down at the table."""
    camera, path = root / "subject1/h1/0/cam4", square(as_matrices(clip.object_tracks[0]))
    for frame in range(clip.frames):
        level = trimesh.transformations.euler_matrix(np.radians(-130) + 0.1 * np.sin(frame / 9), 0, 0.01 * frame)
        level[:3, 3] = path[0, :3, 3] + [0.001 * frame, -0.4, 0.4]
        back = np.linalg.inv(level)
        hands = [
            np.r_[1, placed(back, clip.hands[side][frame]).ravel()] if side in clip.hands else np.zeros(64)
            for side in ("left", "right")
        ]
        rows = {
            "hand_pose": np.concatenate(hands),
            poses_folder: np.r_[4, (back @ path[frame]).ravel()],
            "cam_pose": (tilted @ level).ravel(),
        }
        for kind, row in rows.items():
            (camera / kind).mkdir(parents=True, exist_ok=True)
            (camera / kind / f"{frame:06}.txt").write_text(" ".join(f"{each:.7f}" for each in row))
    write_mesh(clip.meshes[0], root / "object/spray/lotion_spray.obj")
    return camera.parent
