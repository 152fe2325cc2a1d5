"""The meshes that a robot is drawn with: its maker's where the user has them, and else its collision hulls."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import trimesh

from omni_jax.errors import InputError
from omni_jax.geometry.poses import IDENTITY, even_directions
from omni_jax.robot.mjcf import Geom, collision_geoms, geom_core
from omni_jax.robot.models import MENAGERIE_HELP, SUFFIXES, menagerie_file, read_model
from omni_jax.robot.rig import Rig
from omni_jax.robot.robot import Robot, read_fields
from omni_jax.scene.convex_parts import hull_of
from omni_jax.scene.meshes import Mesh
from omni_jax.view.palette import SHELL, TRIM, rgb

HULLS = "hulls"
"""In place of a model, for no maker's meshes."""
_IN_MENAGERIE = {"g1.xml": "unitree_g1", "h1.xml": "unitree_h1", "t1.xml": "booster_t1"}
_MISFIT = 0.02
"""Metres between two models' joints beyond which they are not of one robot."""
_DARKEST = 0.2


class Shell(NamedTuple):
    body: int
    mesh: Mesh
    """In the body's frame."""
    colour: np.ndarray


Skin = tuple[Shell, ...]
Wardrobe = Callable[[Robot | Rig], Skin]


def _posed(model: mujoco.MjModel, joints: dict[int, float]) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos[:7] = IDENTITY
    data.qpos[model.jnt_qposadr[[*joints]]] = [*joints.values()]
    mujoco.mj_kinematics(model, data)
    return data


def _hull(model: mujoco.MjModel, geom: int) -> Mesh:
    points, radius = geom_core(model, geom)
    return hull_of((points[:, None] + radius * even_directions(120)).reshape(-1, 3) if radius else points)


def _surface(model: mujoco.MjModel, geom: int) -> Mesh:
    if Geom(model.geom_type[geom]) != Geom.mjGEOM_MESH:
        return _hull(model, geom)
    first, count = model.mesh_faceadr[model.geom_dataid[geom]], model.mesh_facenum[model.geom_dataid[geom]]
    return Mesh(geom_core(model, geom)[0], model.mesh_face[first : first + count])


def _on_body(mesh: Mesh, source: mujoco.MjData, geom: int, target: mujoco.MjData, body: int) -> Mesh:
    back = target.xmat[body].reshape(3, 3).T
    return mesh.transformed(
        back @ source.geom_xmat[geom].reshape(3, 3), back @ (source.geom_xpos[geom] - target.xpos[body])
    )


def _merged(shells: Iterable[Shell]) -> Skin:
    """One for each body and colour."""
    groups = defaultdict(list)
    for body, mesh, colour in shells:
        groups[body, tuple(colour)].append(mesh)
    return tuple(
        Shell(body, Mesh(*trimesh.util.append_faces(*zip(*((m.vertices, m.faces) for m in meshes)))), np.array(colour))
        for (body, colour), meshes in groups.items()
    )


@lru_cache(maxsize=8)
def hull_skin(robot: Robot | Rig) -> Skin:
    linkage, model = robot.linkage, robot.linkage.model
    data, dark = _posed(model, {0: 0.0}), {*range(len(linkage.tree.parents))} - {*linkage.tree.parents}
    if isinstance(robot, Robot):
        dark = {0, *robot.hand_links, *(foot.link for foot in robot.feet)}

    def shell(geom: int) -> Shell:
        body = int(model.body_weldid[model.geom_bodyid[geom]])
        link = linkage.bodies[body][0]
        return Shell(body, _on_body(_hull(model, geom), data, geom, data, body), rgb(TRIM if link in dark else SHELL))

    return _merged(map(shell, collision_geoms(model)))


def _matched_joints(robot: Robot, maker: mujoco.MjModel) -> list[int]:
    """The maker's joint for each of the robot's."""

    def plain(name: str) -> str:
        return name.lower().removesuffix("_joint")

    theirs = {plain(maker.joint(joint).name): joint for joint in range(1, maker.njnt)}
    if missing := [name for name in robot.joint_names if plain(name) not in theirs]:
        raise InputError(f"it has no joint {missing[0]!r}")
    return [theirs[plain(name)] for name in robot.joint_names]


def _shown_geoms(maker: mujoco.MjModel) -> list[tuple[int, np.ndarray]]:
    """With their colours. A body that has nothing else shows its collision shapes."""
    colours = np.where(
        maker.geom_matid[:, None] < 0, maker.geom_rgba, np.vstack([maker.mat_rgba, np.ones(4)])[maker.geom_matid]
    )
    seen = {*np.flatnonzero((maker.geom_bodyid > 0) & (colours[:, 3] > 0)).tolist()}
    visual = seen - {*collision_geoms(maker)}
    dressed = {*maker.geom_bodyid[[*visual]]}
    shown = visual | {geom for geom in seen if maker.geom_bodyid[geom] not in dressed}
    return [(geom, colours[geom, :3].clip(_DARKEST, 0.85)) for geom in sorted(shown)]


def _maker_skin(robot: Robot, maker: mujoco.MjModel) -> Skin:
    """Both models are posed alike, and each shape goes to the body whose joint moves it."""
    model, joints = robot.linkage.model, _matched_joints(robot, maker)
    ours, theirs = _posed(model, dict(enumerate(robot.rest_pose, 1))), _posed(maker, dict(zip(joints, robot.rest_pose)))
    if (apart := np.linalg.norm(ours.xanchor[1:] - theirs.xanchor[joints], axis=1)).max() > _MISFIT:
        raise InputError(
            f"its joint {robot.joint_names[apart.argmax()]!r} is {100 * apart.max():.0f} cm from the robot's"
        )
    bodies = dict(zip(maker.jnt_bodyid[[0, *joints]].tolist(), model.jnt_bodyid.tolist()))
    for body in range(1, maker.nbody):
        bodies.setdefault(body, bodies.get(maker.body_parentid[body], 0))
    owned = ((geom, bodies[maker.geom_bodyid[geom]], colour) for geom, colour in _shown_geoms(maker))
    return _merged(
        Shell(body, _on_body(_surface(maker, geom), theirs, geom, ours, body), colour) for geom, body, colour in owned
    )


def _downloaded(name: str) -> Path | None:
    """Menagerie's model, if no download is needed for it."""
    if find_spec("mujoco_menagerie") is None:
        return None
    import mujoco_menagerie as menagerie

    cache = menagerie.Cache()
    at_hand = name in menagerie.names() and (
        (cache.root / name).is_dir() if cache.root else cache.is_cached(menagerie.get(name))
    )
    return menagerie_file(name) if at_hand else None


def _models_at_hand(robot: Robot) -> Iterator[Path]:
    named = read_fields(robot.description)["model"]
    if file := _downloaded(_IN_MENAGERIE.get(named, named)):
        yield file
    if Path(named).suffix.lower() in SUFFIXES and Path(named).is_file():
        yield Path(named)


def _found_skin(robot: Robot | Rig) -> Skin:
    if isinstance(robot, Rig):
        return hull_skin(robot)
    for file in _models_at_hand(robot):
        with suppress(InputError):  # it only shares the name
            return _maker_skin(robot, read_model(file, "model").compiled)
    return hull_skin(robot)


def wardrobe(model: str | Path | None) -> Wardrobe:
    """Gives each robot's skin. `model` is the maker's MJCF or URDF, a Menagerie name, or `HULLS`."""
    if model is None or model == HULLS:
        return hull_skin if model else lru_cache(_found_skin)
    file = Path(model) if Path(model).suffix.lower() in SUFFIXES else menagerie_file(str(model))
    if file is None:
        raise InputError(f"unknown model {str(model)!r}; give {HULLS}, an MJCF or URDF file, or {MENAGERIE_HELP}")
    maker = read_model(file, "model").compiled

    @lru_cache
    def skin(robot: Robot | Rig) -> Skin:
        if isinstance(robot, Rig):
            raise InputError("--model is for a humanoid; hands and arms are drawn with their collision shapes")
        try:
            return _maker_skin(robot, maker)
        except InputError as error:
            raise InputError(f"model {model} does not fit the robot {robot.name}: {error}") from None

    return skin
