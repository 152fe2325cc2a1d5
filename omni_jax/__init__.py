"""Interaction-preserving retargeting of human motion to robots.

import omni_jax

result = omni_jax.retarget("carry.pt", object="box.obj")
result.save("carry_g1.npz")
print(result.feasible, omni_jax.evaluate(result))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from omni_jax import residuals as residuals
    from omni_jax.errors import InputError as InputError
    from omni_jax.hands.clips.clip import HandClip as HandClip
    from omni_jax.hands.clips.readers import load_hand_clip as load_hand_clip
    from omni_jax.hands.physics.verdict import Replay as Replay
    from omni_jax.hands.robots.assembly import HandRobot as HandRobot
    from omni_jax.hands.robots.loading import load_hands as load_hands
    from omni_jax.motion.capture import motion_from_joints as motion_from_joints
    from omni_jax.motion.motion import Motion as Motion
    from omni_jax.motion.readers import load_motion as load_motion
    from omni_jax.pipeline.augment import augment as augment
    from omni_jax.pipeline.batch import batch as batch
    from omni_jax.pipeline.demo import demo as demo
    from omni_jax.pipeline.differentiable import Differentiable as Differentiable
    from omni_jax.pipeline.differentiable import differentiable as differentiable
    from omni_jax.pipeline.export import export as export
    from omni_jax.pipeline.hand_variants import augment_hands as augment_hands
    from omni_jax.pipeline.hands import retarget_hands as retarget_hands
    from omni_jax.pipeline.importing import import_result as import_result
    from omni_jax.pipeline.replay import replay as replay
    from omni_jax.pipeline.retarget import retarget as retarget
    from omni_jax.pipeline.run import Progress as Progress
    from omni_jax.problem.ablations import Ablations as Ablations
    from omni_jax.problem.margins import Margins as Margins
    from omni_jax.problem.settings import Settings as Settings
    from omni_jax.problem.settings_file import load_settings as load_settings
    from omni_jax.problem.variants import Ranges as Ranges
    from omni_jax.problem.variants import Variant as Variant
    from omni_jax.problem.variants import grid as grid
    from omni_jax.problem.variants import load_variants as load_variants
    from omni_jax.problem.weights import Weights as Weights
    from omni_jax.residuals.frame import Frame as Frame
    from omni_jax.residuals.graph import Graph as Graph
    from omni_jax.residuals.residual import Residual as Residual
    from omni_jax.residuals.residual import cost as cost
    from omni_jax.residuals.residual import equality as equality
    from omni_jax.residuals.residual import inequality as inequality
    from omni_jax.results.dataset import Dataset as Dataset
    from omni_jax.results.dataset import load_dataset as load_dataset
    from omni_jax.results.dynamics import Dynamics as Dynamics
    from omni_jax.results.dynamics import check_dynamics as check_dynamics
    from omni_jax.results.hand_result import HandResult as HandResult
    from omni_jax.results.index import Entry as Entry
    from omni_jax.results.metrics import Metrics as Metrics
    from omni_jax.results.metrics import evaluate as evaluate
    from omni_jax.results.opening import load_result as load_result
    from omni_jax.results.physics import Physics as Physics
    from omni_jax.results.result import Result as Result
    from omni_jax.robot.loading import add_robot as add_robot
    from omni_jax.robot.loading import load_robot as load_robot
    from omni_jax.robot.robot import Robot as Robot
    from omni_jax.solvers.banded.hardware import jit as jit
    from omni_jax.view.report import report as report
    from omni_jax.view.video import render as render
    from omni_jax.view.viewer import open_viewer as open_viewer

_MODULES = {
    "Ablations": "problem.ablations",
    "Dataset": "results.dataset",
    "Differentiable": "pipeline.differentiable",
    "Dynamics": "results.dynamics",
    "Entry": "results.index",
    "Frame": "residuals.frame",
    "Graph": "residuals.graph",
    "HandClip": "hands.clips.clip",
    "HandResult": "results.hand_result",
    "HandRobot": "hands.robots.assembly",
    "InputError": "errors",
    "Margins": "problem.margins",
    "Metrics": "results.metrics",
    "Motion": "motion.motion",
    "Physics": "results.physics",
    "Progress": "pipeline.run",
    "Ranges": "problem.variants",
    "Replay": "hands.physics.verdict",
    "Residual": "residuals.residual",
    "Result": "results.result",
    "Robot": "robot.robot",
    "Settings": "problem.settings",
    "Variant": "problem.variants",
    "Weights": "problem.weights",
    "add_robot": "robot.loading",
    "augment": "pipeline.augment",
    "augment_hands": "pipeline.hand_variants",
    "batch": "pipeline.batch",
    "check_dynamics": "results.dynamics",
    "cost": "residuals.residual",
    "demo": "pipeline.demo",
    "differentiable": "pipeline.differentiable",
    "equality": "residuals.residual",
    "evaluate": "results.metrics",
    "export": "pipeline.export",
    "grid": "problem.variants",
    "import_result": "pipeline.importing",
    "inequality": "residuals.residual",
    "jit": "solvers.banded.hardware",
    "load_dataset": "results.dataset",
    "load_hand_clip": "hands.clips.readers",
    "load_hands": "hands.robots.loading",
    "load_motion": "motion.readers",
    "load_result": "results.opening",
    "load_robot": "robot.loading",
    "load_settings": "problem.settings_file",
    "load_variants": "problem.variants",
    "motion_from_joints": "motion.capture",
    "open_viewer": "view.viewer",
    "render": "view.video",
    "replay": "pipeline.replay",
    "report": "view.report",
    "retarget": "pipeline.retarget",
    "retarget_hands": "pipeline.hands",
}
__all__ = [*_MODULES, "residuals"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `omni-jax --help` does not wait for JAX and MuJoCo."""
    if name == "residuals":
        return import_module("omni_jax.residuals")
    if name not in _MODULES:
        raise AttributeError(f"omni_jax has no attribute {name!r}")
    return getattr(import_module(f"omni_jax.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
