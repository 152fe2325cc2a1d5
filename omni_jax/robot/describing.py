"""Write the TOML for a humanoid's model, from what its tree and its shapes show."""

import glob
import json
from collections.abc import Iterable, Mapping

import numpy as np

from omni_jax.motion.skeletons import SIDES
from omni_jax.robot.couplings import Couplings
from omni_jax.robot.landmarks import Mark, find_marks, hand_axes, solid_bodies
from omni_jax.robot.limbs import Figure, Humanoid, find_humanoid
from omni_jax.robot.mjcf import Linkage
from omni_jax.robot.models import Model
from omni_jax.robot.standing import rest_pose, rest_stiffness, turn_of


def _text(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    plain = (np.round(value, 4) + 0.0).tolist() if isinstance(value, np.ndarray | float) else value
    return json.dumps(plain, ensure_ascii=False)


def _list(key: str, comment: str, names: Iterable[str]) -> list[str]:
    lines = [f"    {_text(name)}," for name in names]
    return ["", f"# {comment}", f"{key} = [", *lines, "]"] if lines else []


def _per_joint(key: str, values: Mapping[str, float]) -> list[str]:
    lines = [f"{_text(glob.escape(name))} = {_text(value)}" for name, value in values.items()]
    return ["", f"[{key}]", *lines] if lines else []


def _body(figure: Figure, link: int) -> str:
    return _text(figure.linkage.model.body(figure.body(link)).name)


def _direction(figure: Figure, link: int, vectors: np.ndarray) -> str:
    return _text(vectors @ figure.data.xmat[figure.body(link)].reshape(3, 3))


def _offset(figure: Figure, link: int, points: np.ndarray) -> str:
    return _direction(figure, link, points - figure.data.xpos[figure.body(link)])


def _ends(humanoid: Humanoid, soles: list[np.ndarray], pose: np.ndarray) -> list[str]:
    figure, resting, lines = humanoid.figure, humanoid.figure.posed(pose), []
    for side, leg, (toe, heel) in zip(SIDES, humanoid.legs, soles):
        foot = leg.links[-1]
        lines += ["", f"[feet.{side}]", f"body = {_body(figure, foot)}"]
        lines += [f"toe = {_offset(figure, foot, toe)}", f"heel = {_offset(figure, foot, heel)}"]
    for number, (side, arm) in enumerate(zip(SIDES, humanoid.arms)):
        hand, flexion = arm.links[-1], np.array([1, 0, 1]) @ turn_of(figure, resting, arm.middle)
        lines += ["", f"[hands.{side}]", f"body = {_body(figure, hand)}"]
        if (axes := hand_axes(figure, arm, flexion, number)) is not None:
            lines += [f"{key} = {_direction(figure, hand, axis)}" for key, axis in zip(("fingers", "thumb"), axes)]
    return lines


def _keypoints(figure: Figure, marks: dict[str, Mark]) -> list[str]:
    return ["", "[keypoints]"] + [
        f"{name} = {{ body = {_body(figure, link)}, offset = {_offset(figure, link, point)} }}"
        for name, (link, point) in marks.items()
    ]


def write_description(model: Model, reference: str) -> str:
    """`reference` is how the TOML is to name the model."""
    compiled = model.compiled
    humanoid = find_humanoid(Linkage.of(compiled))
    figure, limbs = humanoid.figure, [*humanoid.legs, *humanoid.arms]
    marks, soles, height = find_marks(humanoid)
    pose = rest_pose(humanoid, marks, soles)

    names = np.array([compiled.joint(joint).name for joint in range(1, compiled.njnt)])
    above = figure.linkage.tree.moves[-len(names) :]
    moving = Couplings.of(compiled).spread(above[:, [limb.links[-1] for limb in limbs]].max(axis=1))
    trunk = np.flatnonzero(above[:, [figure.linkage.tree.parents[limb.links[0]] for limb in limbs]].any(axis=1)) + 1
    stiffness = sorted(rest_stiffness(humanoid, trunk.tolist()).items())
    solid = (compiled.body(body).name for body in solid_bodies(humanoid))
    lines = [
        "# Worked out from the model by `omni-jax robot add`. Offsets are in metres, in their body's frame.",
        f"model = {_text(reference)}",
        f"height = {height:.3f}",
        *_list("held", "These joints stay at the rest pose.", map(glob.escape, names[~moving].tolist())),
        *_list("solid", "The visual shapes of these bodies collide.", solid),
        *_keypoints(figure, marks),
        *_ends(humanoid, soles, pose),
        *_per_joint("speed_limits", {name: speed for name, speed in model.speed_limits.items() if name in names}),
        *_per_joint("rest_pose", {name: round(value, 2) for name, value in zip(names, pose) if abs(value) > 0.015}),
        *_per_joint("rest_stiffness", {names[link - 1]: factor for link, factor in stiffness}),
    ]
    return "\n".join(lines) + "\n"
