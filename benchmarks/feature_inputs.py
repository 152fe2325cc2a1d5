"""Small and ten times larger inputs for `features.py`. They are real files, reversed, repeated or cut anew."""

import re
from pathlib import Path

import numpy as np
import trimesh

import omni_jax
from hand_clips.clips import generated
from omni_jax.motion.torch_file import load_tensors

SIZES = {"small": 1, "large": 10}
_CLIPS, _WINDOW = 4, (100, 200)


def _longer(values: np.ndarray, times: int) -> np.ndarray:
    """Backward, forward, backward and so on."""
    return np.concatenate([values[:: -1 if turn % 2 == 0 else 1] for turn in range(times)])


def write_windows(data: Path, folder: Path, count: int) -> None:
    """Different stretches of two long captures, each as a file of its own, and with the frames that BVH stores."""
    folder.mkdir(parents=True, exist_ok=True)
    random, files = np.random.default_rng(7), sorted((data / "motions").glob("lafan1_*.bvh"))
    for number in range(count):
        head, frames = _bvh_parts(files[number % len(files)])
        length = random.integers(*_WINDOW)
        first = random.integers(len(frames) - length)
        _write_bvh(folder / f"{number:03}.bvh", head, frames[first : first + length])


def _bvh_parts(file: Path) -> tuple[str, np.ndarray]:
    head, time, body = re.split(r"(Frame Time:.*\n)", file.read_text())
    return head + time, np.array(body.strip().splitlines())


def _write_bvh(file: Path, head: str, frames: np.ndarray) -> None:
    file.write_text(re.sub(r"Frames:\s*\d+", f"Frames: {len(frames)}", head) + "\n".join(frames) + "\n")


def write_inputs(data: Path, folder: Path, times: int) -> None:
    write_windows(data, folder / "clips", _CLIPS * times)
    head, frames = _bvh_parts(data / "motions/xsens_walk.bvh")
    _write_bvh(folder / "walk.bvh", head, _longer(frames, times))
    with np.load(data / "motions/wall_flip_smplx_amass.npz") as amass:
        arrays = {key: _longer(amass[key], times) for key in ("poses", "trans")}
        np.savez(folder / "amass.npz", allow_pickle=False, mocap_frame_rate=amass["mocap_frame_rate"], **arrays)

    table = data / "motions/sub2_largetable_000.pt"
    joints, poses = load_tensors(table)[:, 162:318].reshape(-1, 52, 3), omni_jax.load_motion(table).object_tracks[0]
    np.savez(folder / "carry.npz", joints=_longer(joints, times), object_poses=_longer(poses, times), fps=30)
    mesh = trimesh.load_mesh(data / "scenes/largetable.obj", process=False)
    mesh.export(folder / "table.obj")
    (mesh.subdivide().subdivide() if times > 1 else mesh).export(folder / "mesh.obj")

    clip = generated("basket", 200)[0]
    hand, poses = _longer(clip.hands["right"], times), _longer(clip.object_tracks[0], times)
    np.savez(folder / "hand.npz", right=hand, object_pose=poses, fps=clip.fps)
    trimesh.Trimesh(clip.meshes[0].vertices, clip.meshes[0].faces, process=False).export(folder / "basket.obj")
