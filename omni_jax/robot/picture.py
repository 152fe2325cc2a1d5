"""Draw a robot at rest with what its TOML says about it, to check that by. It needs no OpenGL."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import ConvexHull

from omni_jax.geometry.poses import IDENTITY, even_directions, unit
from omni_jax.motion.skeletons import ARM, LEG, SIDES, chain
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites

_PANEL, _FINE = (560, 800), 2
"""Pixels, and how many times as finely they are drawn, for smooth edges."""
_SIDE_COLOURS, _INK = ("#1565c0", "#c62828"), "#222222"
_SOLE, _FINGERS, _THUMB = "#00897b", "#6a1b9a", "#ef6c00"
_VIEWS = {
    "front": np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
    "from the left": np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]]),
}
"""Rows: rightward, upward and toward the eye."""


class _Panel:
    def __init__(self, robot: Robot, view: np.ndarray) -> None:
        self.robot, self.qpos = robot, np.r_[IDENTITY, robot.rest_pose][None]
        self.image = Image.new("RGB", (_FINE * _PANEL[0], _FINE * _PANEL[1]), "white")
        self.draw, self.font = ImageDraw.Draw(self.image), ImageFont.load_default(13 * _FINE)
        soles = self.locate(Sites.join([end for foot in robot.feet for end in foot])).reshape(2, 2, 2, 3)
        left, forward = unit(np.array([np.subtract(*soles.mean(axis=(1, 2))), np.subtract(*soles.mean(axis=(0, 2)))]))
        self.turn, self.origin = view @ [forward, left, np.cross(forward, left)], soles.mean(axis=(0, 1, 2))
        self.triangles = self._triangles()
        self.scale = 0.8 * self.image.height / ((self.triangles - self.origin) @ self.turn[1]).max()

    def locate(self, sites: Sites) -> np.ndarray:
        return self.robot.linkage.locate(sites, self.qpos)[0]

    def on_link(self, link: int, points: np.ndarray) -> np.ndarray:
        (pose,) = self.robot.linkage.site_poses(Sites((link,), np.zeros((1, 3))), self.qpos)[0]
        return points @ pose[:, :3].T + pose[:, 3]

    def _triangles(self) -> np.ndarray:
        triangles = []
        for link, vertices, faces, radius in self.robot.linkage.shapes():
            if radius:
                vertices = (vertices[:, None] + radius * even_directions(150)).reshape(-1, 3)
                faces = ConvexHull(vertices).simplices
            triangles.append(self.on_link(link, vertices)[faces])
        return np.vstack(triangles)

    def pixels(self, points: np.ndarray) -> list[tuple[float, float]]:
        x, y, _ = self.scale * self.turn @ (np.reshape(points, (-1, 3)) - self.origin).T
        return list(zip(self.image.width / 2 + x, 0.9 * self.image.height - y))

    def shapes(self) -> None:
        a, b, c = self.triangles.swapaxes(0, 1)
        shades = 150 + 85 * np.abs(unit(np.cross(b - a, c - a)) @ self.turn.T @ unit(np.array([0.3, 0.4, 1])))
        for face in np.argsort((a + b + c) @ self.turn[2]):
            self.draw.polygon(self.pixels(self.triangles[face]), fill=(int(shades[face]),) * 3)

    def line(self, points: np.ndarray, colour: str, dots: bool = False) -> None:
        self.draw.line(self.pixels(points), fill=colour, width=2 * _FINE)
        for pixel in self.pixels(points) if dots else ():
            self.draw.circle(pixel, 4 * _FINE, fill=colour)

    def text(self, x: float, y: float, words: str, colour: str = _INK, anchor: str = "lm") -> None:
        self.draw.text((x, y), words, fill=colour, font=self.font, anchor=anchor)

    def marks(self, labels: bool) -> None:
        robot = self.robot
        for side, colour, foot, hand, palm in reversed(
            list(zip(SIDES, _SIDE_COLOURS, robot.feet, robot.hands, robot.parts.palms))
        ):
            for names in (("pelvis", *chain(side, LEG)), ("pelvis", *chain(side, ARM))):
                points = self.locate(robot.sites(names))
                self.line(points, colour, dots=True)
                for name, (x, y) in zip(names[1:], self.pixels(points[1:])) if labels else ():
                    sign = 1 if side == "left" else -1
                    self.text(x + sign * 36 * _FINE, y, name.replace("_", " "), colour, "lm" if sign > 0 else "rm")
            self.line(self.locate(Sites.join([*foot]))[[0, 1, 3, 2, 0]], _SOLE, dots=True)
            for axis, ink in zip(hand.axes, (_FINGERS, _THUMB)):
                self.line(self.on_link(hand.link, palm.point + np.outer([0, 0.06 * robot.height], axis)), ink)


def picture(robot: Robot) -> bytes:
    """A PNG of the collision shapes, the keypoints, the soles and the hands' axes."""
    whole = Image.new("RGB", (len(_VIEWS) * _PANEL[0], _PANEL[1]))
    for number, (title, view) in enumerate(_VIEWS.items()):
        panel = _Panel(robot, view)
        panel.shapes()
        panel.marks(labels=not number)
        panel.text(panel.image.width / 2, 25 * _FINE, f"{robot.name}, {robot.height:.2f} m: {title}", anchor="mm")
        legend = {
            "left": _SIDE_COLOURS[0],
            "right": _SIDE_COLOURS[1],
            "sole": _SOLE,
            "fingers": _FINGERS,
            "thumb": _THUMB,
        }
        for (word, colour), x in zip(legend.items(), np.linspace(0.25, 0.75, len(legend))) if number else ():
            panel.text(x * panel.image.width, 0.96 * panel.image.height, word, colour, "mm")
        whole.paste(panel.image.reduce(_FINE), (number * _PANEL[0], 0))
    whole.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
