"""Which of a dataset's results to train on, and which to test with."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial

from omni_jax.errors import InputError
from omni_jax.files import digest
from omni_jax.problem.variants import PARAMETERS
from omni_jax.results.dataset import Dataset
from omni_jax.results.index import METRICS, Entry
from omni_jax.tables import check_names, number

SPLITS = ("train", "test")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}


def _condition(text: str) -> Callable[[Entry], bool]:
    """An entry that lacks the figure, as a walk lacks those on hands, passes."""
    if not (parts := re.fullmatch(r"\s*(\w+)\s*(<=|>=|<|>|=)=?\s*(\S+)\s*", text)):
        raise InputError(f"--where takes conditions such as 'torque_share<1', not {text!r}")
    name, compare, bound = parts[1], _COMPARISONS[parts[2]], number(parts[1], parts[3])
    check_names([name], (*METRICS, *PARAMETERS, "mirrored"), "figure")
    return lambda entry: name not in (cells := entry.cells()) or compare(cells[name], bound)


def chosen(dataset: Dataset, infeasible: bool, where: Sequence[str]) -> list[Entry]:
    conditions, entries = list(map(_condition, where)), dataset.select(infeasible)
    for name in {re.findall(r"\w+", text)[0] for text in where} & {*METRICS}:
        if entries and not any(name in entry.metrics for entry in entries):
            raise InputError(f"no result of dataset {dataset.folder} has a figure for {name}")
    if not (entries := [entry for entry in entries if all(holds(entry) for holds in conditions)]):
        raise InputError(
            f"dataset {dataset.folder} has no {'' if infeasible else 'feasible '}result that meets the conditions"
        )
    return entries


def splits(dataset: Dataset, test_share: float, seed: int) -> dict[str, str]:
    """By clip, so that no variant of a test clip is trained on. It does not depend on which results are chosen."""
    clips = sorted({entry.clip for entry in dataset.entries if entry.file}, key=partial(digest, seed))
    if not 0 <= test_share < 1 or (test_share and len(clips) < 2):
        raise InputError(f"--test-share must be from 0 to below 1, and needs two clips; the dataset has {len(clips)}")
    tested = min(max(round(test_share * len(clips)), 1), len(clips) - 1)
    return {clip: SPLITS[place < tested] if test_share else "" for place, clip in enumerate(clips)}
