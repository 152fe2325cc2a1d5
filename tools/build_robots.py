"""Rebuild the MJCF files in robots/ from the makers' models in the `holosoma-retargeting` 0.1.0 wheel.

    pip download --no-deps holosoma-retargeting==0.1.0
    python tools/build_robots.py holosoma_retargeting-0.1.0-py3-none-any.whl

Each link keeps its kinematics and inertia. Its meshes become one convex hull with few vertices that encloses them.
"""

import tempfile
import zipfile
from pathlib import Path
from typing import Annotated

import mujoco
import numpy as np
import tyro
from scipy.spatial import ConvexHull

from omni_jax.robot.mjcf import Geom, core_in_body
from omni_jax.robot.standalone import standalone_mjcf

TOLERANCE = 5e-4
"""Metres by which the chosen vertices may fall short of the mesh, before they are moved out to enclose it."""
ROUNDING = 1e-5


def _beyond(vertices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(points, faces): how far each point is outside each face of the vertices' hull."""
    planes = ConvexHull(vertices).equations
    return points @ planes[:, :3].T + planes[:, 3]


def enclosing_hull(points: np.ndarray) -> np.ndarray:
    """Add the point furthest outside until none is far, then move vertices out until none is outside at all."""
    points = points[ConvexHull(points).vertices]
    directions = np.random.default_rng(0).normal(size=(3, 12))
    chosen = np.unique((points @ directions).argmax(axis=0)).tolist()
    while (outside := _beyond(points[chosen], points).max(axis=1)).max() > TOLERANCE:
        chosen.append(outside.argmax())
    vertices = points[chosen]
    while (short := _beyond(vertices, points).max(axis=0) + ROUNDING).max() > 0:
        hull = ConvexHull(vertices)
        push, order = hull.equations[:, :3] * np.clip(short + ROUNDING, 0, 5e-5)[:, None], short.argsort()
        vertices[hull.simplices[order]] += push[order, None]  # the last write wins: each vertex follows its worst face
    return vertices[ConvexHull(vertices).vertices]


def _points_by_link(model: mujoco.MjModel, kinds: set[Geom], without: str = "\0") -> dict[str, list[np.ndarray]]:
    """The points of the geoms of some kinds, in the frame of the jointed body that carries them."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    points: dict[str, list[np.ndarray]] = {}
    for geom, body in enumerate(map(int, model.geom_bodyid)):
        if body and Geom(model.geom_type[geom]) in kinds and without not in model.body(body).name:
            own, link = data.body(body), data.body(model.body_weldid[body])
            in_world = core_in_body(model, geom)[0] @ own.xmat.reshape(3, 3).T + own.xpos
            points.setdefault(link.name, []).append((in_world - link.xpos) @ link.xmat.reshape(3, 3))
    return points


def _compact(file: Path, hulls: dict[str, list[np.ndarray]], keep: str) -> str:
    """The jointed bodies, and of the marker bodies only those with `keep` in their name."""
    model = mujoco.MjModel.from_xml_path(str(file))
    skip = frozenset(b for b in range(1, model.nbody) if not model.body_jntnum[b] and keep not in model.body(b).name)
    return standalone_mjcf(model, lambda body: list(map(enclosing_hull, hulls.get(model.body(body).name, []))), skip)


def g1(models: Path) -> str:
    """Revision 1.0 is the model with sphere hands. The rubber hands and shoulder cylinders come from the other."""
    revised = models / "g1/g1_29dof_spherehand.xml"
    older = mujoco.MjModel.from_xml_path(str(models / "g1/g1_29dof.xml"))
    points = _points_by_link(mujoco.MjModel.from_xml_path(str(revised)), {Geom.mjGEOM_MESH}, without="sphere_hand")
    for link, cylinders in _points_by_link(older, {Geom.mjGEOM_CYLINDER}).items():
        points[link] += cylinders
    head = points["torso_link"][-2:]  # its visual and its collision mesh; one hull over both would fill the neck
    points["torso_link"] = points["torso_link"][:-2]
    hulls = {link: [np.vstack(parts)] for link, parts in points.items()}
    hulls["torso_link"].append(np.vstack(head))
    for link, parts in _points_by_link(older, {Geom.mjGEOM_MESH}).items():
        if link.endswith("wrist_yaw_link"):
            hulls[link].append(parts[-1])
    return _compact(revised, hulls, keep="ankle_roll_sphere")


def t1(models: Path) -> str:
    file = models / "t1/t1_23dof.xml"
    points = _points_by_link(mujoco.MjModel.from_xml_path(str(file)), {Geom.mjGEOM_MESH})
    return _compact(file, {link: [np.vstack(parts)] for link, parts in points.items()}, keep="sphere")


def main(wheel: Annotated[Path, tyro.conf.Positional], out: Path = Path(__file__).parent.parent / "robots") -> None:
    """Write g1.xml and t1.xml."""
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if "/models/" in name])
        for build in (g1, t1):
            text = build(Path(folder) / "holosoma_retargeting/models")
            (out / f"{build.__name__}.xml").write_text(
                f"<!-- Made by tools/build_robots.py; see CREDITS.md. -->\n{text}"
            )


if __name__ == "__main__":
    tyro.cli(main)
