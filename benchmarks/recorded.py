"""Solve a problem that was recorded from the reference implementation, with its terms and its constraints.

    python benchmarks/recorded.py CASE.npz --out FILE.npz

The last line printed is JSON. `warm_seconds` is a second run in the same process with nothing kept but compiled code:
it covers reading the robot and the mesh, preparing both for collision, the interaction mesh, and the solve.
"""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import jax
import mujoco
import numpy as np
import tyro
from jax import Array

from omni_jax.choices import Solver
from omni_jax.geometry.poses import as_matrices, into_frame
from omni_jax.pipeline.attempts import solve_clips
from omni_jax.problem.interaction_mesh import mesh_laplacian
from omni_jax.problem.problem import Problem, padded
from omni_jax.problem.start import first_guess
from omni_jax.robot.mjcf import Linkage
from omni_jax.robot.patches import cut_into_patches
from omni_jax.robot.tree import Sites
from omni_jax.scene.indexing import index_surface
from omni_jax.scene.meshes import load_mesh
from omni_jax.scene.tracking import Obstacle
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.terms.interaction import interaction
from omni_jax.terms.joint_limits import joint_limits
from omni_jax.terms.non_penetration import non_penetration
from omni_jax.terms.rest_pose import rest_pose
from omni_jax.terms.smoothness import velocity
from omni_jax.terms.term import AnyTerm, Constraint, Frame, Term

Case = dict[str, np.ndarray]

# The reference's settings. Its smoothness is per frame, and on a quaternion, which moves half as far as the angle.
LAPLACIAN, SMOOTHNESS, WAIST, STANCE_STEP = 10.0, 0.2, 0.2, 1e-3
SCHEDULE = Schedule(
    scaffold=0, first_firmness=5e-4, firmness_growth=2.1, first_barrier=2e-3, least_damping=0.02, patience=30.0
)
"""With no strong costs to hold out against, the constraints can start softer."""
WAIST_JOINTS = ("waist_yaw_joint", "waist_roll_joint")
SOLE_BODIES = {
    "g1": [f"{side}_ankle_roll_sphere_{i}_link" for side in ("left", "right") for i in range(1, 5)],
    "t1": [f"{side}_foot_sphere_{i}_link" for side in ("left", "right") for i in range(1, 6)],
}
TRUNK_BODIES = ("pelvis", "hip_pitch", "shoulder_roll", "trunk", "al1", "ar1")


def _sole_steps(before: Frame, now: Frame, data: None, params: None) -> Array:
    return (now.positions - before.positions)[:, :2].ravel()


def _origins(linkage: Linkage, bodies: list[str]) -> Sites:
    return Sites.join([linkage.sites(body, [0, 0, 0]) for body in bodies])


def _stance(linkage: Linkage, bodies: list[str], stance: np.ndarray) -> Term:
    role = Constraint(tolerance=4e-4, stiffness=1e5, strength=200.0, unit="m", lower=-STANCE_STEP, upper=STANCE_STEP)
    active = np.repeat(stance, len(bodies), axis=1).astype(float)
    return Term("stance", _sole_steps, role, span=2, sites=_origins(linkage, bodies), active=active)


def _start(case: Case, linkage: Linkage, bodies: list[str]) -> np.ndarray:
    """The trunk fitted to the human's, with each joint a little way from zero toward the middle of its range."""
    trunk = [i for i, body in enumerate(bodies) if any(part in body.lower() for part in TRUNK_BODIES)]
    bent = 0.25 * (case["joint_lower"] + case["joint_upper"]) / 2
    return first_guess(case["keypoints"][:, trunk], linkage, _origins(linkage, [bodies[i] for i in trunk]), bent)


def recorded_problem(case: Case, folder: Path) -> Problem:
    """`folder` is what the case's paths are relative to."""
    model = mujoco.MjModel.from_xml_path(str(folder / str(case["robot"])))
    linkage, bodies, fps = Linkage.of(model), case["keypoint_bodies"].tolist(), float(case["fps"])
    world_from_scene = as_matrices(case["object_pose"])
    obstacles = []
    if str(case["mesh"]):
        mesh = load_mesh(folder / str(case["mesh"])).transformed(case["mesh_scale"])
        obstacles.append(Obstacle(index_surface(mesh, on_ground="object_lift" not in case), world_from_scene))

    keypoints = into_frame(case["source_object_pose"], case["keypoints"])
    laplacian, points = mesh_laplacian(keypoints, case["source_points"]), (case["source_points"], case["target_points"])
    waist = np.array([WAIST * (model.joint(j).name in WAIST_JOINTS) for j in range(1, model.njnt)])
    smooth = SMOOTHNESS / fps**2
    terms: tuple[AnyTerm, ...] = (
        interaction("mesh", _origins(linkage, bodies), laplacian, keypoints, *points, world_from_scene, LAPLACIAN),
        *velocity(fps, joints=smooth, shift=smooth, turn=smooth / 4),
        rest_pose(np.zeros_like(waist), waist),
        joint_limits(case["joint_lower"], case["joint_upper"]),
        _stance(linkage, SOLE_BODIES[Path(str(case["robot"])).stem[:2]], case["stance"]),
        *non_penetration(["mesh"] * len(obstacles)),
    )
    patches = cut_into_patches(linkage.shapes())
    return Problem(linkage.tree, patches, tuple(obstacles), terms, _start(case, linkage, bodies), len(keypoints))


def solved(case: Case, folder: Path, solver: Solver) -> tuple[np.ndarray, dict[str, Any]]:
    """The `qpos`, and how the solve went."""
    began = time.perf_counter()
    problem = padded(recorded_problem(case, folder))
    prepared = time.perf_counter()
    (solution,) = solve_clips([problem], solver=solver, schedules=(SCHEDULE,))
    qpos = np.array(solution.trajectory[: len(case["keypoints"])], float)
    return np.hstack([qpos, case["object_pose"]]) if "object_lift" in case else qpos, {
        "iterations": int(solution.iterations),
        "feasible": bool(solution.feasible),
        "prepare_seconds": prepared - began,
        "warm_seconds": time.perf_counter() - began,
    }


def from_reference(case: Case, folder: Path, qpos: np.ndarray) -> float:
    """The median distance of the keypoints from those of the reference's solution."""
    linkage = Linkage.of(mujoco.MjModel.from_xml_path(str(folder / str(case["robot"]))))
    sites = _origins(linkage, case["keypoint_bodies"].tolist())
    apart = linkage.locate(sites, qpos) - linkage.locate(sites, case["reference_qpos"])
    return float(np.median(np.linalg.norm(apart, axis=2)))


def main(case: Annotated[Path, tyro.conf.Positional], out: Path, solver: Solver = "banded") -> None:
    """Solve a recorded problem twice, and time both runs."""
    recorded, folder = dict(np.load(case)), case.resolve().parent.parent
    (_, cold), (qpos, warm) = (solved(recorded, folder, solver) for _ in range(2))
    np.savez(out, qpos=qpos, fps=recorded["fps"], mesh_scale=recorded["mesh_scale"])
    figures = {
        "solver": solver,
        "device": jax.devices()[0].device_kind,
        "frames": len(qpos),
        "from_reference_mm": 1e3 * from_reference(recorded, folder, qpos),
        "cold_seconds": cold["warm_seconds"],
        "speedup": float(recorded["reference_seconds"]) / warm["warm_seconds"],
    }
    print(json.dumps(figures | warm))


if __name__ == "__main__":
    tyro.cli(main)
