"""A hand or an arm as one MJCF text, in which each joint has a position servo or follows one that has."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import mujoco
import numpy as np

from omni_jax.errors import InputError
from omni_jax.robot.couplings import Couplings, joint_equalities
from omni_jax.robot.hulls import VERTICES, simplified
from omni_jax.robot.mjcf import Linkage
from omni_jax.robot.models import floating, name_all, read_spec
from omni_jax.robot.patches import Shape
from omni_jax.robot.standalone import numbers_text, own_hulls, standalone_mjcf

_STOPS, _SETTLING = 9, 1.0
"""Places along an actuator's range at which a mechanism is measured, and the seconds that it gets at each."""
_MOST_DRAG = 0.05
"""The share of a joint's rated torque that its friction may take, and its damping at its rated speed."""
_LEAST_ARMATURE, _COUPLED_ARMATURE = 4e-4, 5e-3
"""kg m². Motors have some, and the softness of MuJoCo's constraints follows the inertia that they act on."""


class Defaults(NamedTuple):
    """For what a model does not say."""

    saturation: float
    """The error, in radians, at which a servo exerts its joint's most torque."""
    torque: float
    speed: float


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    mjcf: str
    """With a free joint at its root."""
    speed_limits: np.ndarray

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage.of(mujoco.MjModel.from_xml_string(self.mjcf))

    @cached_property
    def couplings(self) -> Couplings:
        return Couplings.of(self.linkage.model)


def _driven_joint(model: mujoco.MjModel, actuator: int) -> int | None:
    target = model.actuator_trnid[actuator, 0]
    if model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_JOINT):
        return int(target)
    on_tendon = model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_TENDON)
    if on_tendon and model.wrap_type[model.tendon_adr[target]] == int(mujoco.mjtWrap.mjWRAP_JOINT):
        return int(model.wrap_objid[model.tendon_adr[target]])
    return None


def _swept(model: mujoco.MjModel, actuator: int) -> np.ndarray:
    """(stops, joints): where the joints come to rest, with no gravity or contact, along one actuator's range."""
    data, stops = mujoco.MjData(model), []
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_GRAVITY | mujoco.mjtDisableBit.mjDSBL_CONTACT
    for control in np.interp(np.linspace(0, 1, _STOPS), [0, 1], model.actuator_ctrlrange[actuator]):
        data.ctrl[actuator] = control
        mujoco.mj_step(model, data, round(_SETTLING / model.opt.timestep))
        stops.append(data.qpos[model.jnt_qposadr])
    return np.array(stops)


def _mechanisms(maker: mujoco.MjModel, driven: dict[int, int]) -> dict[str, tuple[str, np.ndarray]]:
    """Each joint that a linkage or a tendon moves, as a polynomial of the driven joint that moves it most."""
    passive = [joint for joint in range(maker.njnt) if joint not in driven and maker.jnt_type[joint]]
    closed = maker.ntendon or len(joint_equalities(maker)) < maker.neq
    if not (passive and driven and closed):
        return {}
    sweeps = {leader: _swept(maker, actuator) - maker.qpos0[maker.jnt_qposadr] for leader, actuator in driven.items()}
    found = {}
    for joint in passive:
        leader = max(sweeps, key=lambda leader: np.ptp(sweeps[leader][:, joint]))
        fit = np.polynomial.polynomial.polyfit(sweeps[leader][:, leader], sweeps[leader][:, joint], 2)
        found[maker.joint(joint).name] = maker.joint(leader).name, np.r_[fit, 0, 0]
    return found


def _fewer_vertices(points: np.ndarray) -> np.ndarray:
    """On a finger, the outermost few are within a fraction of a millimetre of all."""
    return points if len(points) <= VERTICES else np.unique(simplified(Shape(0, points, np.zeros(0), 0))[0], axis=0)


def _servo(maker: mujoco.MjModel, joint: int, actuator: int | None, defaults: Defaults) -> dict[str, str]:
    """The maker's gains. A servo that it leaves undamped is damped critically."""
    dof, torque = maker.jnt_dofadr[joint], np.abs(maker.jnt_actfrcrange[joint]).max()
    stiffness = damping = 0.0
    if actuator is not None:
        gear = abs(maker.actuator_gear[actuator, 0])
        stiffness, damping = -maker.actuator_biasprm[actuator, 1:3] * gear**2
        torque = gear * np.abs(maker.actuator_forcerange[actuator]).max() or torque
    if stiffness <= 0:
        torque = torque or defaults.torque
        stiffness = torque / defaults.saturation
    critical = 2 * np.sqrt(stiffness * (maker.dof_M0[dof] + _LEAST_ARMATURE)) - maker.dof_damping[dof]
    gains = {"kp": numbers_text(stiffness), "kv": numbers_text(damping if damping > 0 else max(critical, 0))}
    return gains | ({"forcerange": numbers_text(np.array([-torque, torque]))} if torque else {})


def _without_placeholders(maker: mujoco.MjModel, speed_limits: dict[str, float]) -> None:
    """URDFs often give every joint a damping and a friction of 1, which a finger's motor could not even overcome."""
    for name, speed in speed_limits.items():
        joint = maker.joint(name)
        if torque := np.abs(maker.jnt_actfrcrange[joint.id]).max():
            joint.frictionloss = np.minimum(joint.frictionloss, _MOST_DRAG * torque)
            joint.damping = np.minimum(joint.damping, _MOST_DRAG * torque / speed)


def _with_servos(root: Element, maker: mujoco.MjModel, defaults: Defaults) -> None:
    joints = {joint.attrib["name"]: joint for joint in root.iterfind(".//body/joint") if joint.get("type") != "free"}
    driven = {joint: each for each in range(maker.nu) if (joint := _driven_joint(maker, each)) is not None}
    if mechanisms := _mechanisms(maker, driven):
        for equality in root.findall("equality"):
            root.remove(equality)
    for follower, (leader, polynomial) in mechanisms.items():
        SubElement(SubElement(root, "equality"), "joint", joint1=follower, joint2=leader).set(
            "polycoef", numbers_text(polynomial)
        )
        joints[follower].attrib.pop("range", None)
    followers = {each.get("joint1") for each in root.iterfind("equality/joint")}
    actuators = SubElement(root, "actuator")
    for name, element in joints.items():
        joint = maker.joint(name)
        element.attrib.pop("actuatorfrcrange", None)
        element.attrib.update(
            armature=numbers_text(max(joint.armature[0], _COUPLED_ARMATURE if name in followers else _LEAST_ARMATURE)),
            damping=numbers_text(joint.damping),
            frictionloss=numbers_text(joint.frictionloss),
        )
        if name not in followers:
            SubElement(actuators, "position", _servo(maker, joint.id, driven.get(joint.id), defaults), joint=name)


def read_part(path: Path, defaults: Defaults) -> tuple[Part, mujoco.MjModel]:
    """Also returns the maker's bodies and sites, on a free joint."""
    spec, speed_limits = read_spec(path)
    name_all(spec)
    maker, model = spec.copy().compile(), floating(spec)
    if model.njnt == 1:
        raise InputError("it has no joints")
    root = fromstring(standalone_mjcf(model, lambda body: [*map(_fewer_vertices, own_hulls(model, body))]))
    _without_placeholders(maker, speed_limits)
    _with_servos(root, maker, defaults)
    speeds = [speed_limits.get(model.joint(joint).name, defaults.speed) for joint in range(1, model.njnt)]
    return Part(path.stem, tostring(root, encoding="unicode"), np.array(speeds)), model
