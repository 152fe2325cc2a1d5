"""Read a BVH file into a `Rig`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError
from omni_jax.files import check_size
from omni_jax.motion.motion import finite
from omni_jax.motion.rig import Rig

END_SITE = " (end)"
_MOST_BYTES, _MOST_JOINTS, _MOST_POSES = 1e9, 2000, 50_000_000
_ENTRY = re.compile(
    r"\b(?:ROOT|JOINT)\s+(?P<joint>[^{}\n]*?)\s*\{|(?P<end>\bEnd\s+Site)[^{}]*\{|(?P<close>\})"
    r"|\bOFFSET(?P<offset>(?:\s+[^\s{}]+){3})|\bCHANNELS\s+(?P<count>\d+)(?P<channels>(?:\s+[XYZ](?:position|rotation|scale))*)",
    re.IGNORECASE,
)
_MOTION = re.compile(r"^\s*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s*Time\s*:\s*(\S+)", re.IGNORECASE | re.MULTILINE)
_LEAD_IN = 3
"""The most frames at the start that may be a pose for calibration."""


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    inside = [-1]
    if stray := _ENTRY.sub(" ", re.split("(?i)HIERARCHY", text, maxsplit=1)[-1]).split():
        raise InputError(f"its hierarchy has {stray[0][:20]!r}, which is no part of a BVH file")
    for entry in _ENTRY.finditer(text):
        if entry.lastgroup != "joint" and len(inside) == 1:
            raise InputError(f"its hierarchy has {entry[0].split()[0]!r} outside of any joint")
        if entry.lastgroup in ("joint", "end"):
            joints.append(_Joint(joints[inside[-1]].name + END_SITE if entry["end"] else entry["joint"], inside[-1]))
            inside.append(len(joints) - 1)
        elif entry["close"]:
            inside.pop()
        elif entry["offset"]:
            joints[inside[-1]].offset = np.array(entry["offset"].replace(",", ".").split(), float)
        else:
            joints[inside[-1]].channels = entry["channels"].lower().split()
            if len(joints[inside[-1]].channels) != int(entry["count"]):
                raise InputError(f"its joint {joints[inside[-1]].name} does not list its {entry['count']} channels")
        if len(joints) > _MOST_JOINTS:
            raise InputError(f"it has more than the limit of {_MOST_JOINTS:,} joints")
    if not joints or len(inside) > 1:
        raise InputError("its hierarchy is not whole: it has no ROOT, or a brace is not closed")
    return joints


def _table(text: str, frames: int, columns: int) -> np.ndarray:
    """Some exporters break a frame over several lines, and some write a decimal comma."""
    try:
        values = np.fromstring(text.replace(",", "."), sep=" ")
    except ValueError:
        word = re.search(r"(?<!\S)(?![-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?(?!\S))\S+", text, re.IGNORECASE)
        raise InputError(f"its frames have {word[0][:20] if word else 'text'!r}, which is not a number") from None
    rows = len(values) // max(columns, 1)
    if len(values) != rows * columns or not frames <= rows <= frames + 1:  # some count from zero
        raise InputError(
            f"it states {frames:,} frames of {columns} numbers, but has {len(values):,} numbers; is it cut short?"
        )
    return finite(values.reshape(rows, columns), "channels")


def _local(joints: list[_Joint], table: np.ndarray) -> Iterator[tuple[np.ndarray, Rotation]]:
    columns = iter(table.T)
    for joint in joints:
        offset, order, angles = np.tile(joint.offset, (len(table), 1)), "", list[np.ndarray]()
        for channel, values in zip(joint.channels, columns):
            if channel.endswith("position"):
                offset[:, "xyz".index(channel[0])] = values
            elif channel.endswith("rotation"):
                order, angles = order + channel[0].upper(), [*angles, values]
        # Position channels take the offset's place, but a few exporters write only the change from it.
        if joint.parent >= 0 and np.abs(offset).max() < 0.25 * np.abs(joint.offset).max():
            offset += joint.offset
        yield offset, Rotation.from_euler(order or "X", np.transpose(angles or [0 * offset[:, 0]]), degrees=True)


def read_bvh(path: Path) -> tuple[Rig, float | None]:
    """Returns the rig, and the frame rate if the file has one."""
    check_size(path, _MOST_BYTES)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not (header := _MOTION.search(text)):
        raise InputError("it is not a whole BVH file: it has no MOTION, Frames and Frame Time")
    joints, frames, seconds = _hierarchy(text[: header.start()]), int(header[1]), float(header[2].replace(",", "."))
    if frames * len(joints) > _MOST_POSES:
        raise InputError(f"its frames times its joints are over the limit of {_MOST_POSES:,}")
    if frames < 2:
        raise InputError(f"it has {'only one frame' if frames else 'no frames'}; a clip needs at least two")
    table = _table(text[header.end() :], frames, sum(len(joint.channels) for joint in joints))
    rig = Rig.posed([joint.name for joint in joints], [joint.parent for joint in joints], _local(joints, table))
    return rig, 1 / seconds if seconds else None


def lead_in(positions: np.ndarray, height: float) -> int:
    """How many first frames are a pose for calibration, such as a T-pose: the body jumps from it to the motion."""
    steps = np.linalg.norm(np.diff(positions[: _LEAD_IN + 4], axis=0), axis=2).max(axis=1)
    for count in range(min(_LEAD_IN, len(steps) - 1), 0, -1):
        if steps[count - 1] > 0.05 * height + 4 * steps[count : count + 3].max():
            return count
    return 0
