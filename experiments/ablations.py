"""What each part of the method is worth: python experiments/ablations.py"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro
from findings import Folders, Row, mean_row, rms_distance
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import Ablations, Settings, Variant, Weights
from omni_jax.residuals import keypoint_position
from omni_jax.results.opening import of_humanoid

# The contact costs put the hands in place whatever the mesh does, so its own worth shows only without them.
MESH_ALONE = Weights(touch=0, contact_place=0, palm_facing=0, hand_slip=0)
SOLVES = {
    "default": Settings(),
    "keypoints for the mesh": Settings(Weights(interaction=0), terms=(keypoint_position(),)),
    "penalty 100": Settings(ablations=Ablations(penalty=100.0)),
    "penalty 10,000": Settings(ablations=Ablations(penalty=1e4)),
    "frame-wise": Settings(solver="framewise"),
    "no contact costs": Settings(MESH_ALONE),
    "… and keypoints for the mesh": Settings(replace(MESH_ALONE, interaction=0), terms=(keypoint_position(),)),
    "… and no scene points": Settings(MESH_ALONE, ablations=Ablations(scene_points=False)),
}
TURNED, MOVED = [Variant(yaw=-40), Variant(yaw=40)], [Variant(forward=0.15), Variant(left=0.15)]
VARIANTS = {
    "turned, object frame": (TURNED, Settings(MESH_ALONE)),
    "turned, world frame": (TURNED, Settings(MESH_ALONE, ablations=Ablations(object_frame=False))),
    "moved, with the anchor": (MOVED, Settings()),
    "moved, without": (MOVED, Settings(Weights(anchor=0), ablations=Ablations(first_feet=False))),
}


def quality(result: omni_jax.Result) -> Row:
    metrics = omni_jax.evaluate(result)
    return {
        "Penetration, mm": metrics.penetration_mm,
        "Stance drift, mm": metrics.stance_drift_mm,
        "Hand contact kept": metrics.hand_contact_kept,
        "Palm to its place, mm": metrics.palm_distance_mm,
        "Joint acceleration, rad/s²": metrics.joint_accel_rms,
    }


def wrists_on_object(result: omni_jax.Result) -> np.ndarray:
    poses, wrists = (
        result.object_tracks[0],
        [result.keypoint_names.index(f"{side}_wrist") for side in ("left", "right")],
    )
    return (result.keypoints[:, wrists] - poses[:, None, :3]) @ Rotation.from_quat(
        poses[:, 3:], scalar_first=True
    ).as_matrix()


def change(variant: omni_jax.Result, nominal: omni_jax.Result) -> Row:
    held = nominal.hand_contact
    return {
        "Wrists' shift on the object, mm": 1e3
        * rms_distance(wrists_on_object(variant)[held], wrists_on_object(nominal)[held]),
        "Base's shift at the start, mm": 1e3 * rms_distance(variant.qpos[0, :3], nominal.qpos[0, :3]),
        "Joints' change, °": np.degrees(np.sqrt(np.square(variant.joints - nominal.joints).mean())),
        "Hand contact kept": omni_jax.evaluate(variant).hand_contact_kept,
    }


def changes(motion: omni_jax.Motion, mesh: Path, variants: list[Variant], settings: Settings) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        dataset = omni_jax.augment(motion, folder, variants, object=mesh, settings=settings, dynamics=False)
        nominal, *others = (of_humanoid(each, "an ablation") for each in dataset.results(infeasible=True))
    return [change(each, nominal) for each in others]


def main(folders: Folders) -> None:
    clips, rows = folders.with_objects(), []
    for name, settings in SOLVES.items():
        results = [omni_jax.retarget(motion, object=mesh, settings=settings) for motion, mesh in clips]
        rows.append({"Setting": name} | mean_row([quality(each) for each in results]))
    folders.write("ablations", rows)
    rows = [
        {"Variants": name} | mean_row([row for clip in clips for row in changes(*clip, *asked)])
        for name, asked in VARIANTS.items()
    ]
    folders.write("variant_ablations", rows)


if __name__ == "__main__":
    main(tyro.cli(Folders))
