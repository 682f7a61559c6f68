"""Selection strategies other than ALF's own."""

from alfagent.evolution.strategy import Selection
from alfagent.records import State


def selection_from_state(state: State) -> Selection:
    raise NotImplementedError
