"""An episode's observation, in the view that its settings chose. Both backends use this."""

from alfagent.genome import Floats
from alfagent.mario import detailed, movement, rules, tiles
from alfagent.mario.memory import Ram
from alfagent.mario.rules import EpisodeState
from alfagent.runtime.jit import kernel

VIEWS = ("tiles", "detailed")


@kernel
def begin(ram: Ram, episode: EpisodeState) -> None:
    """`rules.begin`, and a first look at the objects."""
    rules.begin(ram, episode)
    if episode["detailed"]:
        movement.track(ram, episode)


@kernel
def finish_step(
    ram: Ram, episode: EpisodeState, status: int, buttons: int, inputs: Floats
) -> tuple[float, int]:
    """`rules.finish_step`, and then the observation, which shows whether Mario made progress."""
    result = rules.finish_step(ram, episode, status)
    if episode["detailed"]:
        episode["chosen"] = buttons
        movement.track(ram, episode)
    observe(ram, episode, inputs)
    return result


@kernel
def observe(ram: Ram, episode: EpisodeState, inputs: Floats) -> None:
    """Fill `inputs`. It depends only on what a snapshot holds, and changes none of that."""
    if episode["detailed"]:
        detailed.observe(ram, episode, inputs)
    else:
        tiles.observe(ram, inputs)
