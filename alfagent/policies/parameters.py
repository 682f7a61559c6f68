"""A policy as a dictionary of arrays, for `get_parameters` and `set_parameters`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alfagent.errors import InputError
from alfagent.genome import Activation, Genome, Layer
from alfagent.policies.interface import Interface
from alfagent.policies.policy import Policy
from alfagent.records import State


def to_parameters(policy: Policy) -> State:
    genome = policy.genome
    return {
        "layers": np.array(genome.layers),
        "genes": genome.genes.copy(),
        "weights": genome.weights.copy(),
        "scaling": policy.interface.scaling.copy(),
        "linear_heads": np.array(policy.interface.linear_heads),
    }


def from_parameters(parameters: Mapping[str, Any], like: Policy) -> Policy:
    """A policy of the same class and spaces as `like`. A weight of zero deletes its connection."""
    try:
        arrays = parameters["policy"]
        layers = tuple(Layer(int(size), Activation(kind)) for size, kind in arrays["layers"])
        genome = Genome(layers, np.array(arrays["genes"], np.int64), np.empty(0, np.float32))
        genome = genome.with_weights(np.array(arrays["weights"], np.float32))
        scaling, linear_heads = arrays["scaling"], bool(arrays.get("linear_heads", False))
        interface = Interface(like.observation_space, like.action_space, scaling, linear_heads)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"These are not parameters from get_parameters(): {error}") from error
    genome.validate()
    return type(like)(genome, interface)
