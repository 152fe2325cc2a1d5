"""What the report's templates are filled with."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from omni_jax.errors import InputError
from omni_jax.results.dataset import Dataset
from omni_jax.results.metrics import Metrics, evaluate
from omni_jax.results.physics import Physics
from omni_jax.robot.mjcf import UNLIMITED
from omni_jax.timeline import runs
from omni_jax.view import palette, survey
from omni_jax.view.camera import Aim
from omni_jax.view.charts import TIME_SPAN, convergence_charts, house_style, time_charts
from omni_jax.view.drawing import Drawing, drawings_of
from omni_jax.view.encoding import encoded_picture
from omni_jax.view.series import Series, measure_series
from omni_jax.view.skins import Wardrobe
from omni_jax.view.studio import NoOpenGLError, film
from omni_jax.view.survey_charts import pair_chart, spread_chart
from omni_jax.view.takes import Take, amount, changes_text, printable, shares, words

Page = tuple[str, list[str]]
"""The HTML, and why any part is lacking."""
_FRAME_SIZE, _CARD_SIZE = (480, 480), (420, 360)
_MOST_FRAMES, _A_SECOND, _STRIP = 48, 5, 8
_WORST, _JOINTS = 8, 8
_LABELS = {each.name: each.metadata["label"] for each in fields(Metrics)}
_GROUPS = {"dynamics": "Dynamics", "Table II": "The paper's Table II"}


def _number(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "–", True: "yes", False: "no"}[value]
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3) + 0.0:.3g}"


def _filled(template: str, **values: Any) -> str:
    loader = PackageLoader(__package__, "templates")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"number": _number, "changes": changes_text, "printable": printable}
    script = (files(__package__) / "templates" / "player.js").read_text(encoding="utf-8")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    return pages.get_template(template).render(palette=palette, script=script, script_hash=script_hash, **values)


def _addresses(moments: Iterable[list[Image.Image]]) -> tuple[list[str], list[str]]:
    """Of the pictures, or else why there are none."""
    try:
        pictures = [encoded_picture(picture, "WEBP", quality=82) for each in moments for picture in each]
    except NoOpenGLError as error:
        return [], [f"The report has no pictures: {error}"]
    return [f"data:image/webp;base64,{b64encode(each).decode()}" for each in pictures], []


def _pictured_frames(take: Take) -> np.ndarray:
    """Evenly spread, and the worst of each unmet constraint."""
    count = min(_MOST_FRAMES, max(_STRIP, round(_A_SECOND * take.seconds)))
    worst = [shares(check).argmax() for check in take.result.checks if len(check.failing_frames)]
    return np.unique(np.r_[np.linspace(0, len(take.result.qpos) - 1, count).round(), worst]).astype(int)


def _checks(take: Take) -> list[dict[str, Any]]:
    return [
        {
            "name": check.name,
            "worst": amount(check.misses[shares(check).argmax()], check.unit),
            "tolerance": amount(check.tolerance, check.unit),
            "seconds": shares(check).argmax() / take.result.fps,
            "runs": runs(shares(check) > 1).tolist(),
        }
        for check in sorted(take.result.checks, key=lambda check: not len(check.failing_frames))
    ]


def _figures(metrics: Metrics) -> dict[str, list[tuple[str, Any, bool]]]:
    """By heading: each one's label, its value, and whether it fails."""
    groups: dict[str, list] = {}
    for name, label in _LABELS.items():
        kind, _, label = label.rpartition(": ")
        groups.setdefault(_GROUPS.get(kind, ""), []).append((label, getattr(metrics, name), name in metrics.failures))
    return groups


def _joints(take: Take, series: Series) -> list[dict[str, Any]]:
    """Those that come nearest to their speed limits."""
    robot, peaks = take.humanoid.robot, series.speed_shares.max(axis=0)
    return [
        {
            "name": robot.joint_names[joint],
            "speed": peaks[joint] * robot.speed_limits[joint],
            "limit": robot.speed_limits[joint] if robot.speed_limits[joint] < UNLIMITED else None,
            "share": peaks[joint],
            "seconds": series.speed_shares[:, joint].argmax() / take.result.fps,
        }
        for joint in np.argsort(-peaks)[:_JOINTS]
    ]


def result_page(take: Take, skin_of: Wardrobe, physics: Physics | None) -> Page:
    result, frames = take.humanoid, _pictured_frames(take)
    pictures, lacking = _addresses(
        film([[Drawing(take, skin_of(result.robot))]], [frames / result.fps], _FRAME_SIZE, Aim(steady=0.15))
    )
    metrics, series = evaluate(result, physics), measure_series(result)
    with house_style():
        charts, convergence = time_charts(take, series), convergence_charts(result.history)
    shots = [
        {"picture": picture, "frame": frame, "seconds": frame / result.fps, "unmet": ", ".join(take.unmet_at(frame))}
        for picture, frame in zip(pictures, frames.tolist())
    ]
    return _filled(
        "result.html",
        title=take.name,
        take=take,
        result=result,
        metrics=metrics,
        lacking=lacking,
        shots=shots,
        strip=[shots[each] for each in np.unique(np.linspace(0, len(shots) - 1, _STRIP).round().astype(int)) if shots],
        charts=charts,
        convergence=convergence,
        span=TIME_SPAN,
        checks=_checks(take),
        figures=_figures(metrics),
        joints=_joints(take, series),
    ), lacking


def dataset_page(dataset: Dataset, skin_of: Wardrobe) -> Page:
    if not dataset.entries:
        raise InputError(f"dataset {dataset.folder} is empty")
    entries = dataset.select(infeasible=True)
    worst, spreads = survey.worst_first(entries)[:_WORST], survey.spreads(entries)
    scenes = [[drawing] for drawing in drawings_of(dataset, [entry for entry, _ in worst], skin_of)]
    takes = [drawing.take for (drawing,) in scenes]
    pictures, lacking = _addresses(
        film(scenes, [np.array([take.telling_time]) for take in takes], _CARD_SIZE, Aim()) if takes else []
    )
    pairs = [] if survey.feasible(entries).all() else survey.telling_pairs(spreads)
    with house_style():
        charts, pair_charts = list(map(spread_chart, spreads)), [pair_chart(entries, *pair) for pair in pairs]
    columns = survey.quantiles(dataset.select(), (0, 0.05, 0.5, 0.95, 1))
    return _filled(
        "dataset.html",
        title=printable(dataset.folder.resolve().name),
        lacking=lacking,
        statuses=Counter(entry.status for entry in dataset.entries),
        frames=sum(entry.metrics.get("frames", 0) for entry in dataset.select()),
        clips=survey.by_clip(entries),
        failed=[entry for entry in dataset.entries if entry.status == "failed"],
        reasons=survey.reasons(entries),
        charts=charts,
        pair_charts=pair_charts,
        worst=list(zip(takes, (ratio for _, ratio in worst), pictures or [""] * len(takes))),
        figures={_LABELS.get(name, words(name)): values for name, values in columns.items()},
    ), lacking
