"""What makes a result easier to track: margins, leads and corrections."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import box, job_for, keypoints, mean_distance, mesh_of

import omni_jax
from omni_jax import InputError, Margins
from omni_jax.motion import synthetic
from omni_jax.motion.corrections import load_corrections
from omni_jax.results.clearance import measure_clearances
from omni_jax.scene.scene import Body

BOX = mesh_of(trimesh.creation.box(synthetic.BOX_SIZE))


def _range_used(result):
    robot = result.robot
    return (np.abs(2 * result.joints - robot.lower - robot.upper) / (robot.upper - robot.lower)).max()


def test_joints_keep_within_their_share_of_the_range(walk, walked):
    assert _range_used(walked) <= 0.9
    tight = omni_jax.retarget(walk, margins=Margins(joint_share=0.6))
    assert (tight.feasible, 0.55 < _range_used(tight) <= 0.6) == (True, True)


@pytest.mark.slow
def test_the_robot_keeps_its_clearance_but_for_its_planted_feet(walk):
    ceiling = mesh_of(box([0.4, -1, 1.62], [0.9, 1, 1.8]))
    result = omni_jax.retarget(walk, terrain=ceiling, margins=Margins(clearance=0.03))
    assert (result.feasible, omni_jax.evaluate(result).failures) == (True, [])
    for lower, touches in ((0.028, False), (0.036, True)):
        lowered = replace(result.scene, terrain=ceiling.transformed(np.eye(3), np.array([0, 0, -lower / result.scale])))
        assert (measure_clearances(replace(result, scene=lowered)).meshes.min() < 0) == touches


@pytest.mark.parametrize("margins", [{"joint_share": 90}, {"clearance": -1}, {"clearance": np.nan}])
def test_margins_out_of_range_are_refused(margins):
    with pytest.raises(InputError, match="must be from"):
        Margins(**margins)


def test_leads_start_and_end_standing_still_and_leave_the_clip_as_it_was(clip, walked, tmp_path):
    np.savez(tmp_path / "a.npz", joints=clip.joints, fps=30)
    result = omni_jax.retarget(omni_jax.load_motion(tmp_path / "a.npz", start=0.6, end=1.6, lead_in=2, lead_out=1.5))
    assert (result.feasible, len(result.qpos), omni_jax.evaluate(result).failures) == (True, 60 + 31 + 45, [])
    assert np.abs(result.joints[[0, -1]] - result.robot.rest_pose).max() < 0.05
    assert np.abs(np.diff(result.qpos, axis=0)[[0, -1]]).max() < 2e-3
    assert result.planted[[0, -1]].all()
    assert mean_distance(keypoints(result)[65:86], keypoints(walked)[23:44]) < 0.015


def test_a_lead_that_would_drop_the_object_is_refused(clip):
    motion = omni_jax.motion_from_joints(clip.joints[:160], 30, object_poses=clip.box_poses[:160])
    job_for(replace(motion, leads=(1, 0)), object=BOX)
    with pytest.raises(InputError, match="ends with an object in the air"):
        job_for(replace(motion, leads=(0, 1)), object=BOX)


def _corrected(motion, folder, rows):
    (folder / "fix.csv").write_text(f"Part,Start,End,Contact\n{rows}\n")
    return replace(motion, corrections=load_corrections(folder / "fix.csv"))


def test_corrections_override_stance_and_grasp_and_are_mirrored_with_the_clip(clip, tmp_path):
    motion = omni_jax.motion_from_joints(clip.joints[72:156], 30, object_poses=clip.box_poses[72:156])
    motion = _corrected(motion, tmp_path, "left foot,0.2,0.5,no\nright_hand,2,9,off\nleft_hand,0.4,0.7,yes")
    before, after = (job_for(each, object=BOX).phases for each in (replace(motion, corrections=()), motion))
    assert np.flatnonzero(before.planted[:, 0] != after.planted[:, 0]).tolist() == [*range(6, 16)]
    assert ({*before.touches.touched[60:, 1]}, {*after.touches.touched[60:, 1]}) == ({Body.OBJECT}, {Body.NONE})
    assert (before.touches.touched[12, 0], {*after.touches.touched[12:22, 0]}) == (Body.NONE, {Body.OBJECT})
    np.testing.assert_array_equal(job_for(motion.mirrored(), object=BOX).phases.planted, after.planted[:, ::-1])


def test_a_foot_that_is_said_to_be_planted_stays_put(walk, walked, tmp_path):
    result = omni_jax.retarget(_corrected(walk, tmp_path, "left_foot,0.2,0.42,true"))
    assert (walked.planted[12, 0], result.planted[:14, 0].all(), result.feasible) == (False, True, True)
    assert omni_jax.evaluate(result).failures == []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("left_toe,0,1,yes", "no part 'left_toe'"),
        ("left_foot,2,1,yes", "the start first"),
        ("left_foot,0,1,maybe", "true or false"),
        ("left_foot,0,1", "has no contact"),
        ("left_foot,40,60,yes", "the result ends at 2.47 s"),
    ],
)
def test_a_bad_correction_names_its_fault(walk, tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        job_for(_corrected(walk, tmp_path, rows))
