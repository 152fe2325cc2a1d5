"""Keep the Laplacian coordinates of the interaction mesh: how the body stands toward itself and toward the scene."""

from typing import NamedTuple

from jax import Array
from jaxtyping import Float

from omni_jax.pytrees import AnyArray
from omni_jax.robot.tree import Sites
from omni_jax.terms.term import Cost, Frame, Term


class Laplacian(NamedTuple):
    """Each frame's mesh Laplacian `L = [A B]`, with `A` on the keypoints, reduced to one row for each keypoint.

    Up to a constant, `|A k + B s|² = |factor (k + follow s)|²` for displacements `k` of the keypoints and `s` of the
    scene's points. So the solver's work does not grow with the number of scene points.
    """

    factor: Float[AnyArray, "frames keypoints keypoints"]
    follow: Float[AnyArray, "frames keypoints points"]


def _deformation(frame: Frame, data: tuple[Array, Array], params: None) -> Array:
    factor, ideal = data
    return (factor @ (frame.positions - ideal)).ravel()


def interaction(
    name: str,
    keypoints: Sites,
    laplacian: Laplacian,
    source_keypoints: Float[AnyArray, "frames keypoints 3"],
    point_shifts: Float[AnyArray, "points 3"],
    world_from_scene: Float[AnyArray, "frames 3 4"],
    weight: float,
) -> Term:
    """The human's keypoints are in the scene body's frame, as is each scene point's shift from the human's side of the
    mesh to the robot's. The Laplacian turns with that frame, so the comparison can be made in the world.
    """
    ideal = source_keypoints - laplacian.follow @ point_shifts
    in_world = ideal @ world_from_scene[..., :3].swapaxes(1, 2) + world_from_scene[:, None, :, 3]
    return Term(name, _deformation, Cost(weight), sites=keypoints, data=(laplacian.factor, in_world))
