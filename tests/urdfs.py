"""A generated humanoid, as a ROS package."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)


def _numbers(values):
    return " ".join(f"{value:.6g}" for value in values)


def _parts(side, sign):
    """Name, parent, place, axis, range, and the middle and size of a box. It is 1.5 m tall, in a T-pose."""
    rows = [
        ("hip_yaw", "pelvis", (0, 0.09, -0.08), Z, (-0.8, 0.8), None),
        ("hip_roll", "hip_yaw", (0, 0, 0), X * sign, (-0.4, 1.2), None),
        ("hip_pitch", "hip_roll", (0, 0, 0), Y, (-2.2, 0.8), ((0, 0, -0.19), (0.09, 0.09, 0.3))),
        ("knee", "hip_pitch", (0, 0, -0.36), Y, (0, 2.4), ((0, 0, -0.16), (0.08, 0.08, 0.28))),
        ("ankle_pitch", "knee", (0, 0, -0.35), Y, (-0.9, 0.7), None),
        ("ankle_roll", "ankle_pitch", (0, 0, 0), X, (-0.4, 0.4), ((0.04, 0, -0.035), (0.22, 0.08, 0.03))),
        ("shoulder_pitch", "waist_b", (0, 0.19, 0.3), Y, (-3, 3), None),
        ("shoulder_roll", "shoulder_pitch", (0, 0, 0), X * sign, (-1.7, 1.5), None),
        ("shoulder_yaw", "shoulder_roll", (0, 0, 0), Y, (-2, 2), ((0, 0.13, 0), (0.06, 0.2, 0.06))),
        ("elbow", "shoulder_yaw", (0, 0.24, 0), -Z * sign, (-0.1, 2.3), ((0, 0.1, 0), (0.05, 0.17, 0.05))),
        ("wrist", "elbow", (0, 0.21, 0), Y, (-1.6, 1.6), ((0, 0.05, 0), (0.08, 0.09, 0.025))),
        ("finger_a", "wrist", (0.02, 0.1, 0), X * sign, (-1.5, 0), ((0, 0.03, 0), (0.02, 0.06, 0.02))),
        ("finger_b", "wrist", (-0.02, 0.1, 0), X * sign, (-1.5, 0.1), ((0, 0.03, 0), (0.02, 0.06, 0.02))),
    ]
    own, flip = {row[0] for row in rows}, np.array([1, sign, 1])
    for name, parent, place, axis, limits, shape in rows:
        parent = f"{side}_{parent}" if parent in own else parent
        yield f"{side}_{name}", parent, place * flip, axis, limits, shape and (shape[0] * flip, shape[1])


def write_urdf(folder, size=1.0, turn=None, sides=("left", "right")):
    """It has `package://` meshes in millimetres, mimic joints, no free joint, and hands that are only visual.

    `turn` changes the axes that it is drawn in.
    """
    turn, package = turn or Rotation.identity(), folder / "src/bot_description"
    for name in ("meshes", "urdf"):
        (package / name).mkdir(parents=True, exist_ok=True)
    rows = [
        ("pelvis", None, None, None, None, ((0, 0, 0), (0.14, 0.22, 0.1))),
        ("waist_a", "pelvis", (0, 0, 0.06), Y, (-0.3, 0.5), None),
        ("waist_b", "waist_a", (0, 0, 0.04), Y, (-0.3, 0.5), ((0, 0, 0.18), (0.14, 0.24, 0.3))),
        ("neck", "waist_b", (0, 0, 0.36), Z, (-1, 1), ((0, 0, 0.11), (0.14, 0.14, 0.18))),
        *(row for side, sign in zip(sides, (1, -1)) for row in _parts(side, sign)),
    ]
    mimics = {"waist_b": ("waist_a", 0.5, 0.02), **{f"{side}_finger_b": (f"{side}_finger_a", 1, 0.1) for side in sides}}
    lines = [
        '<?xml version="1.0"?>',
        '<robot name="bot">',
        "<!-- -- -->",
        "<gazebo><sensor:ray/></gazebo>",
        '<material name="grey"/>',
    ]
    for name, parent, place, axis, limits, shape in rows:
        inner = ""
        if shape:
            mesh = trimesh.creation.box(shape[1]).apply_translation(shape[0])
            trimesh.Trimesh(1000 * size * turn.apply(mesh.vertices), mesh.faces).export(package / f"meshes/{name}.stl")
            file, mass = f"package://bot_description/meshes/{name}.stl", 1e3 * np.prod(shape[1])
            geometry = f'<geometry><mesh filename="{file}" scale=".001 .001 .001"/></geometry>'
            inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
            inner = f'<inertial><mass value="{mass}"/>{inertia}</inertial>'
            inner += f'<visual>{geometry}<material name="grey"/></visual>'
            inner += f"<collision>{geometry}</collision>" * ("wrist" not in name and "finger" not in name)
        lines.append(f'<link name="{name}_link">{inner}</link>')
        if parent:
            mimic = '<mimic joint="{}" multiplier="{}" offset="{}"/>'.format(*mimics[name]) if name in mimics else ""
            lines.append(
                f'<joint name="{name}" type="revolute"><parent link="{parent}_link"/><child link="{name}_link"/>'
                f'<origin xyz="{_numbers(size * turn.apply(place))}"/><axis xyz="{_numbers(turn.apply(axis))}"/>'
                f'<limit lower="{limits[0]}" upper="{limits[1]}" effort="50" velocity="15"/>{mimic}</joint>'
            )
    (package / "urdf/bot.urdf").write_text("\n".join([*lines, "</robot>"]))
    return package / "urdf/bot.urdf"
