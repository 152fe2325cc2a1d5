"""Play many trials at once with MJX, on whatever device JAX has.

MJX compiles a collision routine for each pair of meshes. So the robot's hulls become capsules and boxes here, as do
those of an object's parts that are nearly one, and the robot does not collide with itself.
"""

import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array
from trimesh.bounds import oriented_bounds

from omni_jax.extras import require
from omni_jax.geometry.poses import as_poses, even_directions
from omni_jax.hands.physics.playing import Played, Trial
from omni_jax.hands.physics.world import World
from omni_jax.robot.mjcf import Geom, core_in_body
from omni_jax.robot.standalone import numbers_text

require("--engine mjx", "mjx", "mujoco.mjx")
with redirect_stdout(io.StringIO()):  # it reports that Warp is missing
    from mujoco import mjx

_DIRECTIONS = even_directions(200)
_CLOSE, _MOST_MESHES = 0.001, 6
"""Metres within which a primitive stands in for an object's part, and the most parts that stay meshes."""
_LIMITS = {"max_geom_pairs": 48, "max_contact_points": 48}
_TOUCH = 2e-4


def _primitive(points: np.ndarray) -> tuple[float, dict[str, str]]:
    """The box or the capsule that reaches as far as the points do in all directions, and its mean error."""
    box_from_body, extents = oriented_bounds(points, ordered=True)
    local, half = points @ box_from_body[:3, :3].T + box_from_body[:3, 3], extents / 2
    reach, radius = (local @ _DIRECTIONS.T).max(axis=0), half[:2].mean()
    length = max(half[2] - radius, 1e-4)
    options = {
        "box": (np.abs(_DIRECTIONS) @ half, half),
        "capsule": (radius + length * np.abs(_DIRECTIONS[:, 2]), np.array([radius, length])),
    }
    error, kind = min((np.abs(own - reach).mean(), kind) for kind, (own, _) in options.items())
    pose = as_poses(np.linalg.inv(box_from_body)[None])[0]
    return error, {
        "type": kind,
        "size": numbers_text(options[kind][1]),
        "pos": numbers_text(pose[:3]),
        "quat": numbers_text(pose[3:]),
    }


def _simple_model(world: World) -> mujoco.MjModel:
    root, model = fromstring(world.mjcf), world.model
    geoms: list[Element] = [
        geom for body in (*root.findall("worldbody"), *root.iter("body")) for geom in body.findall("geom")
    ]
    on_object = model.geom_bodyid >= model.nbody - len(world.solids)
    fits = {
        number: _primitive(core_in_body(model, number)[0])
        for number, kind in enumerate(model.geom_type)
        if Geom(kind) in (Geom.mjGEOM_MESH, Geom.mjGEOM_CYLINDER, Geom.mjGEOM_ELLIPSOID)
    }
    meshes = sorted(
        (each for each in fits if on_object[each] and fits[each][0] > _CLOSE), key=lambda each: -fits[each][0]
    )
    for number, geom in enumerate(geoms):
        if number in fits and number not in meshes[:_MOST_MESHES]:
            geom.attrib.pop("mesh", None)
            geom.attrib.update(fits[number][1])
        if number and not on_object[number]:
            geom.set("conaffinity", "0")
    assets, used = root.findall("asset")[0], {geom.get("mesh") for geom in geoms}
    assets[:] = [mesh for mesh in assets if mesh.get("name") in used]
    for mesh in assets:
        mesh.set("maxhullvert", "24")
    root.findall("option")[0].attrib.update(iterations="8", ls_iterations="12")
    custom = SubElement(root, "custom")
    for name, count in _LIMITS.items():
        SubElement(custom, "numeric", name=name, data=str(count))
    return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))


@partial(jax.jit, static_argnames="objects")
@jax.default_matmul_precision("highest")
def _rollouts(models: Any, qpos: Array, qvel: Array, controls: Array, objects: int) -> tuple[Array, Array]:
    """`controls` is (lanes, frames - 1, substeps, values)."""

    def one(model: Any, qpos: Array, qvel: Array, controls: Array) -> tuple[Array, Array]:
        def step(data: Any, control: Array) -> tuple[Any, None]:
            mocap = control[model.nu :].reshape(model.nmocap, 7)
            return mjx.step(
                model, data.replace(ctrl=control[: model.nu], mocap_pos=mocap[:, :3], mocap_quat=mocap[:, 3:])
            ), None

        def frame(data: Any, own: Array) -> tuple[Any, tuple[Array, Array]]:
            data = jax.lax.scan(step, data, own)[0]
            contact, handled = data._impl.contact, model.nbody - objects
            bodies = jnp.sort(jnp.asarray(model.geom_bodyid)[contact.geom], axis=1)
            return data, (data.qpos, ((bodies[:, 0] > 0) & (bodies[:, 1] == handled) & (contact.dist < _TOUCH)).any())

        return jax.lax.scan(frame, mjx.make_data(model).replace(qpos=qpos, qvel=qvel), controls)[1]

    return jax.vmap(one)(models, qpos, qvel, controls)


def play_batched(trials: Sequence[Trial]) -> list[Played]:
    """Trials whose models and controls have the same shapes are one batch, whatever the objects' sizes and places."""
    models = {world: _simple_model(world) for world in {trial.world for trial in trials}}
    on_device = {world: mjx.put_model(model, impl="jax") for world, model in models.items()}
    groups, played = defaultdict(list), {}
    for number, trial in enumerate(trials):
        shapes, model = tuple(map(np.shape, jax.tree.leaves(on_device[trial.world]))), models[trial.world]
        groups[shapes, model.geom_type.tobytes(), model.names, trial.targets.shape, trial.world.fps].append(number)
    for numbers in groups.values():
        own, world = [trials[number] for number in numbers], trials[numbers[0]].world
        leaves = map(np.stack, zip(*(jax.tree.leaves(on_device[trial.world]) for trial in own)))
        batch = jax.tree.unflatten(jax.tree.structure(on_device[world]), leaves)
        qpos, qvel = map(np.array, zip(*(trial.start() for trial in own)))
        controls = np.array([trial.controls().reshape(len(trial.targets) - 1, world.substeps, -1) for trial in own])
        for number, first, states, touched in zip(
            numbers, qpos, *jax.device_get(_rollouts(batch, qpos, qvel, controls, len(world.solids)))
        ):
            played[number] = Played(
                np.vstack([first, np.where(np.isfinite(states), states, first)]), np.r_[False, touched]
            )
    return [played[number] for number in range(len(trials))]
