"""Write a generated clip and its meshes as ordinary files, and retarget those."""

from pathlib import Path

import numpy as np
import trimesh

from omni_jax.files import check_writable
from omni_jax.motion import synthetic
from omni_jax.pipeline.retarget import retarget
from omni_jax.results.result import Result


def write_demo_inputs(folder: Path) -> tuple[Path, Path, Path]:
    """Returns the paths of the motion, the object and the terrain."""
    motion, box, platform = (folder / f"demo_{name}" for name in ("human.npz", "box.obj", "platform.obj"))
    check_writable(motion)
    clip = synthetic.carry_onto_platform()
    np.savez(motion, joints=clip.joints, object_poses=clip.box_poses, fps=synthetic.FPS)
    trimesh.creation.box(synthetic.BOX_SIZE).export(box)
    trimesh.creation.box(bounds=synthetic.PLATFORM_BOUNDS).export(platform)
    return motion, box, platform


def demo(folder: str | Path, robot: str | Path = "g1") -> Result:
    """A human walks, lifts a box and steps onto a platform. The input files are left in `folder`."""
    motion, box, platform = write_demo_inputs(Path(folder))
    return retarget(motion, robot=robot, object=box, terrain=platform)
