"""Load G1 exports through the trackers' own code, and compare their bodies with the trackers' own models.

    omni-jax export carry.npz --format mjlab --out mjlab/
    python tools/check_trackers.py mjlab mjlab/carry.npz

Run it in an environment that has the tracker. It does not import omni_jax, since their versions of MuJoCo may differ.
"""

import sys
from importlib.resources import files

import mujoco
import numpy as np

_MOST = {"position, m": 1e-3, "turn, rad": 1e-3, "velocity, share": 0.05, "turning, share": 0.05}


def _errors(
    model: mujoco.MjModel, bodies: list[int], qpos: np.ndarray, fps: float, given: list, at_centre: bool
) -> dict:
    """The tracker's velocities come from the root's and the joints', through its model."""
    data, (positions, turns, linear, angular) = mujoco.MjData(model), given
    own = np.zeros((len(qpos) - 2, len(bodies), 13))
    for frame, rows in enumerate(own, start=1):
        data.qpos = qpos[frame]
        mujoco.mj_differentiatePos(model, data.qvel, 2 / fps, qpos[frame - 1], qpos[frame + 1])
        mujoco.mj_forward(model, data)
        kind = mujoco.mjtObj.mjOBJ_BODY if at_centre else mujoco.mjtObj.mjOBJ_XBODY
        for row, body in zip(rows, bodies):
            row[:3], row[3:7] = data.xpos[body], data.xquat[body]
            mujoco.mj_objectVelocity(model, data, kind, body, row[7:], 0)

    def share(ours: np.ndarray, theirs: np.ndarray) -> float:
        return float(np.linalg.norm(ours[1:-1] - theirs) / np.linalg.norm(theirs))

    apart = np.minimum(*(np.linalg.norm(own[..., 3:7] + sign * turns[1:-1], axis=2) for sign in (1, -1)))
    figures = (
        np.abs(own[..., :3] - positions[1:-1]).max(),
        2 * apart.max(),
        share(linear, own[..., 10:]),
        share(angular, own[..., 7:10]),
    )
    return dict(zip(_MOST, figures))


def mjlab(file: str) -> dict:
    import torch
    from mjlab.asset_zoo.robots import get_g1_robot_cfg
    from mjlab.entity import Entity
    from mjlab.tasks.tracking.mdp.commands import MotionLoader

    robot = Entity(get_g1_robot_cfg())
    model, motion = robot.spec.compile(), MotionLoader(file, torch.arange(len(robot.body_names)))
    given = [getattr(motion, f"body_{name}_w").numpy() for name in ("pos", "quat", "lin_vel", "ang_vel")]
    qpos = np.hstack([given[0][:, 0], given[1][:, 0], motion.joint_pos.numpy()]).astype(float)
    return _errors(model, [model.body(name).id for name in robot.body_names], qpos, 50, given, at_centre=False)


def csv(file: str) -> dict:
    """mjlab's converter must make the same of it as an mjlab export has, which is to be beside it."""
    from mjlab.scripts.csv_to_npz import MotionLoader

    theirs, ours = MotionLoader(file, 30, 50, "cpu"), np.load(file.removesuffix(".csv") + ".npz")
    shared = slice(0, theirs.output_frames, 5)  # the frames that both rates have
    pairs = {"position, m": (theirs.motion_base_poss, ours["body_pos_w"][:, 0])}
    pairs["turn, rad"] = (
        np.hstack([theirs.motion_base_rots, theirs.motion_dof_poss]),
        np.hstack([ours["body_quat_w"][:, 0], ours["joint_pos"]]),
    )
    return {name: np.abs(np.asarray(a)[shared] - b[shared]).max() for name, (a, b) in pairs.items()}


def holosoma(file: str) -> dict:
    from holosoma.config_values.robot import g1_29dof
    from holosoma.managers.command.terms.wbt import FAKE_BODY_NAME_ALIASES, MotionLoader

    names = [FAKE_BODY_NAME_ALIASES.get(name, name) for name in g1_29dof.body_names]
    motion = MotionLoader(file, names, g1_29dof.dof_names)
    spec = mujoco.MjSpec.from_file(str(files("holosoma") / "data/robots" / g1_29dof.asset.xml_file))
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])  # its contacts name one
    model = spec.compile()
    given = [getattr(motion, f"body_{name}_w").numpy() for name in ("pos", "quat", "lin_vel", "ang_vel")]
    given[1] = np.roll(given[1], 1, axis=2)  # it keeps xyzw
    qpos = np.hstack([given[0][:, 0], given[1][:, 0], motion.joint_pos.numpy()]).astype(float)
    return _errors(model, [model.body(name).id for name in names], qpos, motion.fps.item(), given, at_centre=True)


if __name__ == "__main__":
    errors = {"mjlab": mjlab, "csv": csv, "holosoma": holosoma}[sys.argv[1]](sys.argv[2])
    print(*(f"{name}: {error:.2g}" for name, error in errors.items()), sep="\n")
    sys.exit(any(error > _MOST[name] for name, error in errors.items()))
