"""Which emitters a run uses, and why."""

import copy
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

from alfagent.config import ALFConfig, check_choice, is_whole
from alfagent.errors import InputError
from alfagent.search.alf.emitter import AlfEmitter
from alfagent.search.base import Emitter
from alfagent.search.frontier.emitter import Frontier
from alfagent.search.gradient.emitter import GRADIENT
from alfagent.search.snes import SNES

BUILT_IN: dict[str, type[Emitter]] = {"alf": AlfEmitter, "frontier": Frontier, "snes": SNES}
NAMES = (*BUILT_IN, GRADIENT)


class Traits(NamedTuple):
    """All that the choice depends on, besides `ALFConfig`."""

    noisy: bool  # episodes vary
    has_places: bool = False  # the environment has `place()`
    own_selection: bool = False  # the user passed one
    uses_fitness: bool = True  # false under a judge
    recurrent: bool = False  # the policy may have memory, which PPO would not learn
    can_explore: bool = True  # false if the environment has a simulator without `explore`


class Choice(NamedTuple):
    name: str
    reason: str


def default_emitters(config: ALFConfig, traits: Traits) -> tuple[Choice, ...]:
    alf = Choice("alf", "ALF's crossover and mutation, which suit every task")
    if config.frontier and not why_no_frontier(traits):
        reason = "frontier search, since the environment is deterministic and has place()"
        return alf, Choice("frontier", reason)
    chosen = [alf]
    cause = why_no_frontier(traits) if config.frontier else "frontier search is switched off"
    if config.refine and not traits.own_selection:
        chosen.append(Choice("snes", f"an evolution strategy on the weights, since {cause}"))
    if config.gradient and not (
        traits.own_selection or traits.recurrent or why_no_gradient(traits)
    ):
        chosen.append(Choice(GRADIENT, f"PPO on a dense network, since {cause}"))
    return tuple(chosen)


def why_no_frontier(traits: Traits) -> str | None:
    if traits.noisy:
        return "episodes vary"
    if not traits.has_places:
        return "the environment has no place()"
    return None if traits.uses_fitness else "a judge plays no episodes"


def why_no_gradient(traits: Traits) -> str | None:
    if not traits.can_explore:
        return "the environment's simulator has no explore()"
    return None if traits.uses_fitness else "a judge plays no episodes"


def chosen_emitters(
    given: Sequence[str | Emitter] | None, config: ALFConfig, traits: Traits
) -> tuple[Choice, ...]:
    """The user's list, without frontier search where that cannot run, or else the default."""
    names = [name_of(each) for each in given or ()]
    usable = [name for name in names if not (name == "frontier" and why_no_frontier(traits))]
    chosen = tuple(Choice(name, "passed as emitters") for name in usable)
    return chosen or default_emitters(config, traits)


def new_emitters(given: Sequence[str | Emitter] | None, chosen: Sequence[Choice]) -> list[Emitter]:
    """Those that breed from the population, which are all but the gradient emitter."""
    objects = {each.name: each for each in given or () if isinstance(each, Emitter)}
    return [
        copy.copy(objects[name]) if name in objects else BUILT_IN[name]()
        for name, _ in chosen
        if name != GRADIENT
    ]


def name_of(emitter: str | Emitter) -> str:
    return emitter if isinstance(emitter, str) else emitter.name


def checked_emitters(given: Any) -> tuple[str | Emitter, ...] | None:
    if given is None:
        return None
    if not isinstance(given, list | tuple) or not given:
        raise InputError(f'emitters must be None or a list such as ["alf", "snes"], not {given!r}.')
    for each in given:
        if isinstance(each, Emitter):
            _check_attributes(each)
        elif isinstance(each, str):
            check_choice("An emitter's name", each, NAMES)
        else:
            raise InputError(f"An emitter is a name or an instance of Emitter, not {each!r}.")
    names = [name_of(each) for each in given]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two emitters have the name {repeated[0]!r}. Each needs its own.")
    return tuple(given)


def _check_attributes(emitter: Emitter) -> None:
    kind, name, weight = type(emitter), emitter.name, emitter.weight
    is_taken = name == GRADIENT or (
        name in list(BUILT_IN) and not isinstance(emitter, BUILT_IN[name])
    )
    if not isinstance(name, str) or not name or is_taken:
        raise InputError(f"{kind.__name__}.name must be text that no built-in has, not {name!r}.")
    if not (isinstance(weight, numbers.Real) and 0 < weight < math.inf):
        raise InputError(f"{kind.__name__}.weight must be a number above 0, not {weight!r}.")
    if not is_whole(emitter.min_batch):
        raise InputError(f"{kind.__name__}.min_batch must be a whole number.")
