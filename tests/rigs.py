"""Generated skeletons in the styles of different exporters, and a BVH writer."""

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.motion.bvh import END_SITE
from omni_jax.motion.rig import Rig

_OFFSETS = {  # metres in a T-pose, with X to the left, Y up and Z forward
    "spine": ("pelvis", (0, 0.1, -0.01)),
    "chest": ("spine", (0, 0.22, 0)),
    "neck": ("chest", (0, 0.23, 0)),
    "head": ("neck", (0, 0.1, 0.02)),
    "hip": ("pelvis", (0.09, -0.06, 0)),
    "knee": ("hip", (0, -0.43, 0)),
    "ankle": ("knee", (0, -0.42, 0)),
    "toe": ("ankle", (0, -0.06, 0.14)),
    "collar": ("chest", (0.04, 0.16, 0)),
    "shoulder": ("collar", (0.14, 0, 0)),
    "elbow": ("shoulder", (0.29, 0, 0)),
    "wrist": ("elbow", (0.26, 0, 0)),
}
_CENTRAL = ("pelvis", "spine", "chest", "neck", "head")


def _turns(part, sign, time, swing):
    """A walk, with the arms `swing` of the way down from a T-pose."""
    step = np.sin(2 * np.pi * time * 0.8) * sign * swing
    x, y, z = 0 * time, 0 * time, 0 * time
    if part == "hip":
        x = -0.35 * step - 0.1 * swing
    elif part == "knee":
        x = swing * (0.4 + 0.3 * np.cos(2 * np.pi * time * 0.8) * sign)
    elif part == "ankle":
        x = 0.15 * step - 0.1 * swing
    elif part == "shoulder":
        z, y = z - 1.25 * sign * swing, 0.3 * step * sign
    elif part == "elbow":
        y = -sign * swing * (0.6 + 0.2 * step)
    elif part in ("wrist", "collar", "spine"):
        z = 0.1 * step
    return Rotation.from_euler("ZYX", np.column_stack([z, y, x]))


def human(names=None, *, fps=30, seconds=2.0, swing=1.0, twists=(), extras=(), without=()):
    """`names(part, side)` names each joint. `twists` get a joint halfway up their bone. `extras` are
    `(name, parent, offset)`, with the parent as `part` or `left_part`, or as another extra's name.
    """
    names = names or (lambda part, side: f"{side}_{part}" if side else part)
    time = np.arange(int(seconds * fps) + 1) / fps
    still, path = (
        Rotation.identity(len(time)),
        np.column_stack([0 * time + 0.5, 0 * time + 0.97 - 0.02 * swing, swing * time]),
    )
    joints, index = [(names("pelvis", ""), -1, path, still)], {"pelvis": 0}
    for side, sign in (("", 1), ("left", 1), ("right", -1)):
        for part, (parent, offset) in _OFFSETS.items():
            if (part in _CENTRAL) == bool(side) or part in without:
                continue
            above, offset = (
                index[parent if parent in _CENTRAL else f"{side}_{parent}"],
                np.multiply(offset, [sign, 1, 1]),
            )
            if part in twists:
                joints.append((names(f"{parent}_twist", side), above, offset := offset / 2, still))
                above = len(joints) - 1
            joints.append((names(part, side), above, offset, _turns(part, sign, time, swing)))
            index[f"{side}_{part}" if side else part] = len(joints) - 1
    for name, parent, offset in extras:
        joints.append((name, index[parent], np.array(offset, float), still))
        index[name] = len(joints) - 1
    labels, parents, *local = zip(*joints)
    return Rig.posed(labels, parents, zip(*local))


def bvh_text(rig, fps, *, orders=("ZXY",), metres=0.01, turn=None, all_positions=False):
    """For a rig in metres. `turn` changes the axes of the world and of every joint."""
    turn, lines, columns = turn or Rotation.identity(), ["HIERARCHY"], []

    def write(joint, depth):
        parent, order, pad = rig.parents[joint], orders[joint % len(orders)], "\t" * depth
        offset, own = rig.positions[:, joint], rig.rotations[joint]
        if parent >= 0:
            offset, own = (
                rig.rotations[parent].apply(offset - rig.positions[:, parent], inverse=True),
                rig.rotations[parent].inv() * own,
            )
        offset, own = turn.apply(offset) / metres, turn * own * turn.inv()
        is_end, moves = (
            rig.names[joint].endswith(END_SITE),
            parent < 0 or all_positions or np.ptp(offset, axis=0).max() * metres > 1e-6,
        )
        lines.append(pad + ("End Site" if is_end else f"{'ROOT' if parent < 0 else 'JOINT'} {rig.names[joint]}"))
        lines.extend([pad + "{", f"{pad}\tOFFSET {' '.join(f'{v:.6f}' for v in offset[0] * (parent >= 0))}"])
        if not is_end:
            channels = [f"{axis}position" for axis in "XYZ" * bool(moves)] + [f"{axis}rotation" for axis in order]
            lines.append(f"{pad}\tCHANNELS {len(channels)} {' '.join(channels)}")
            columns.extend([offset] * bool(moves) + [own.as_euler(order, degrees=True, suppress_warnings=True)])
        for child in np.flatnonzero(np.equal(rig.parents, joint)):
            write(child, depth + 1)
        lines.append(pad + "}")

    for root in np.flatnonzero(np.less(rig.parents, 0)):
        write(root, 0)
    lines += ["MOTION", f"Frames: {len(rig.positions)}", f"Frame Time: {1 / fps:.7f}"]
    return "\n".join(lines + [" ".join(f"{value:.6f}" for value in row) for row in np.hstack(columns)]) + "\n"
