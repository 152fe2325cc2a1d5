import os
from dataclasses import dataclass

import pytest
from loky import BrokenProcessPool

from omni_jax.pipeline.helpers import open_helpers
from omni_jax.pipeline.streams import overlapped


@dataclass(eq=False)
class Lasting:
    large: range | None


def _seen(group):
    return [(os.getpid(), id(each), each.large, each) for each in group]


def _die(group):
    os._exit(1)


@pytest.fixture
def helpers():
    with open_helpers(2, __name__, {Lasting: 1}, left_out=(range,)) as helpers:
        yield helpers


def test_all_threads_share_the_helpers_and_each_helper_keeps_one_copy(helpers):
    lasting = Lasting(range(9))
    answers = [answer for (answer,) in overlapped(lambda _: helpers.call(_seen, [lasting]), range(40), threads=8)]
    assert len({(process, copy) for process, copy, _, _ in answers}) <= 2
    assert all(process != os.getpid() and large is None and back is lasting for process, _, large, back in answers)
    del lasting, answers
    assert not list(helpers.folder.iterdir())


def test_a_helpers_death_fails_only_the_call_at_hand(helpers):
    with pytest.raises(BrokenProcessPool):
        helpers.call(_die, [])
    assert helpers.call(sorted, [2, 1]) == [1, 2]
