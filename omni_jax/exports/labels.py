"""What goes beside an exported motion: which link touches what, where, and what its format has no room for."""

from typing import Any

import numpy as np

from omni_jax.geometry.poses import as_matrices
from omni_jax.results.result import Result
from omni_jax.results.touching import find_touching
from omni_jax.scene.scene import Body, body_name

LABELS = "labels.npz"


def labels(result: Result) -> dict[str, Any]:
    linkage, frames = result.robot.linkage, np.arange(len(result.qpos))
    names = [linkage.model.body(body).name for body in linkage.link_bodies]
    bodies = range(Body.GROUND, Body.OBJECT + len(result.scene.objects))
    touching = find_touching(result, frames)
    touching = touching.where(np.unique(touching.groups(), return_index=True)[1])  # each group's nearest is its first
    touching = touching.where(touching.mover < len(names))

    fixed = np.broadcast_to(np.eye(3, 4), (len(frames), 3, 4))
    poses = np.stack([fixed, fixed, *map(as_matrices, result.object_tracks)])[
        touching.body - Body.GROUND, touching.frame
    ]
    shape, index = (len(frames), len(names), len(bodies)), (touching.frame, touching.mover, touching.body - Body.GROUND)

    def table(values: np.ndarray) -> np.ndarray:
        filled = np.zeros(shape + values.shape[1:], values.dtype if values.dtype == bool else np.float32)
        filled[index] = values
        return filled

    return {
        "fps": result.fps,
        "qpos": result.qpos,
        "ground_height": result.ground_height,
        "has_terrain": result.scene.terrain is not None,
        "link_names": names,
        "scene_names": [*map(body_name, bodies)],
        "contact": table(np.ones(len(poses), bool)),
        "contact_points": table(np.einsum("nji,nj->ni", poses[..., :3], touching.point - poses[..., 3])),
        "contact_normals": table(np.einsum("nji,nj->ni", poses[..., :3], touching.normal)),
        "contact_distances": table(touching.distance),
        "planted": result.planted,
        "hand_contact": result.hand_contact,
    }
