"""Measure how a result keeps the human's contacts. The robot is posed by MuJoCo, and not by the solver."""

import numpy as np

from omni_jax.geometry.poses import as_matrices, into_frame, lowest_heights, unit
from omni_jax.motion.skeletons import FEET, HANDS, SIDES
from omni_jax.results.contacts import ContactRecord
from omni_jax.results.result import Result
from omni_jax.scene.scene import Body

_OF_CONTACTS = (
    "palm_distance_mm",
    *(f"{side}_palm_distance_mm" for side in SIDES),
    "palm_angle_deg",
    "hand_slip_mm_s",
    "sole_tilt_deg",
)


def mean_or_none(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size else None


def _angles(poses: np.ndarray, outward: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Degrees by which a direction on each link misses pointing into the surface."""
    return np.degrees(np.arccos(-np.einsum("tpij,pj,tpi->tp", poses[..., :3], outward, normals).clip(-1, 1)))


def _slips(result: Result, contacts: ContactRecord, palms: np.ndarray) -> np.ndarray:
    body = contacts.body[:, HANDS]
    for number, poses in enumerate(result.object_tracks, Body.OBJECT):
        palms = np.where((body == number)[..., None], into_frame(poses, palms), palms)
    speeds = np.linalg.norm(np.diff(palms, axis=0), axis=2) * result.fps
    return speeds[contacts.still[1:, HANDS] & (body[1:] == body[:-1])]


def _of_contacts(result: Result, contacts: ContactRecord) -> list[np.ndarray]:
    """The values of each of `_OF_CONTACTS`, in the frames that have one."""
    robot, on_object = result.robot, contacts.body[:, HANDS] >= Body.OBJECT
    poses, (_, outward, radii) = robot.linkage.site_poses(robot.parts.sites, result.qpos), zip(*robot.parts.palms)
    palms = poses[:, HANDS, :, 3]
    distances = 1e3 * (np.linalg.norm(palms - contacts.points[:, HANDS], axis=2) - radii).clip(min=0)
    soles = unit(np.array([np.cross(*foot.axes[::-1]) for foot in robot.feet]))
    has_palm = np.any(outward, axis=1)
    return [
        distances[on_object],
        *(own[held] for own, held in zip(distances.T, on_object.T)),
        _angles(poses[:, HANDS], np.array(outward), contacts.normals[:, HANDS])[contacts.flat[:, HANDS] & has_palm],
        1e3 * _slips(result, contacts, palms),
        _angles(poses[:, FEET], -soles, contacts.normals[:, FEET])[contacts.flat[:, FEET]],
    ]


def _sink(result: Result) -> float | None:
    bottoms = [
        lowest_heights(mesh.outline, as_matrices(poses)[..., :3]) + poses[:, 2]
        for mesh, poses in zip(result.object_meshes, result.object_tracks)
    ]
    return 1e3 * max(0.0, float(result.ground_height - np.min(bottoms))) if bottoms else None


def contact_figures(result: Result) -> dict[str, float | None]:
    """By their names in `Metrics`."""
    figures = dict.fromkeys(_OF_CONTACTS) | {"object_sink_mm": _sink(result)}
    if result.contacts is not None:
        figures |= zip(_OF_CONTACTS, map(mean_or_none, _of_contacts(result, result.contacts)))
    return figures
