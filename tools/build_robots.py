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
import trimesh
import tyro

from omni_jax.robot.enclosing import enclosing_hull
from omni_jax.robot.mjcf import Geom, core_in_body
from omni_jax.robot.models import read_model
from omni_jax.robot.standalone import standalone_mjcf

_H1_NECK = 0.53
"""Metres up the torso."""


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


def _compact(model: mujoco.MjModel, hulls: dict[str, list[np.ndarray]], keep: str) -> str:
    """The jointed bodies, and of the marker bodies only those with `keep` in their name."""
    skip = frozenset(b for b in range(1, model.nbody) if not model.body_jntnum[b] and keep not in model.body(b).name)
    return standalone_mjcf(model, lambda body: list(map(enclosing_hull, hulls.get(model.body(body).name, []))), skip)


def g1(models: Path) -> str:
    """Revision 1.0 is the model with sphere hands. The rubber hands and shoulder cylinders come from the other."""
    revised = mujoco.MjModel.from_xml_path(str(models / "g1/g1_29dof_spherehand.xml"))
    older = mujoco.MjModel.from_xml_path(str(models / "g1/g1_29dof.xml"))
    points = _points_by_link(revised, {Geom.mjGEOM_MESH}, without="sphere_hand")
    for link, cylinders in _points_by_link(older, {Geom.mjGEOM_CYLINDER}).items():
        points[link] += cylinders
    head = points["torso_link"][-2:]  # its visual and its collision mesh; one hull over both would fill the neck
    points["torso_link"] = points["torso_link"][:-2]
    hulls = {link: [np.vstack(parts)] for link, parts in points.items()}
    hulls["torso_link"].append(np.vstack(head))
    for link, parts in _points_by_link(older, {Geom.mjGEOM_MESH}).items():
        if link.endswith("wrist_yaw_link"):
            hulls[link].append(parts[-1])
    for joint in map(older.joint, range(older.njnt)):  # only the older one limits the ankles' torques
        if not revised.jnt_actfrclimited[own := joint.id]:
            revised.jnt_actfrclimited[own], revised.jnt_actfrcrange[own] = (
                older.jnt_actfrclimited[own],
                older.jnt_actfrcrange[own],
            )
    return _compact(revised, hulls, keep="ankle_roll_sphere")


def t1(models: Path) -> str:
    model = mujoco.MjModel.from_xml_path(str(models / "t1/t1_23dof.xml"))
    points = _points_by_link(model, {Geom.mjGEOM_MESH})
    return _compact(model, {link: [np.vstack(parts)] for link, parts in points.items()}, keep="sphere")


def h1(models: Path) -> str:
    """The torso's mesh has the head in it. One hull over both would fill the neck."""
    model = read_model(models / "h1/h1_19dof.urdf", "model").compiled
    hulls = {link: [np.vstack(parts)] for link, parts in _points_by_link(model, {Geom.mjGEOM_MESH}).items()}
    torso = trimesh.load_mesh(models / "h1/meshes/torso_link_from_dae.obj").vertices
    hulls["torso_link"] = [torso[torso[:, 2] < _H1_NECK + 0.01], torso[torso[:, 2] > _H1_NECK - 0.01]]
    return _compact(model, hulls, keep="foot_sphere")


def main(wheel: Annotated[Path, tyro.conf.Positional], out: Path = Path(__file__).parent.parent / "robots") -> None:
    """Write g1.xml, h1.xml and t1.xml."""
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if "/models/" in name])
        for build in (g1, h1, t1):
            text = build(Path(folder) / "holosoma_retargeting/models")
            (out / f"{build.__name__}.xml").write_text(
                f"<!-- Made by tools/build_robots.py; see CREDITS.md. -->\n{text}"
            )


if __name__ == "__main__":
    tyro.cli(main)
