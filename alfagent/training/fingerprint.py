"""Whether an environment that a user passes again is the one that a run was made in."""

import math

from alfagent.envs.capabilities import Env
from alfagent.envs.probe import probe
from alfagent.evaluation.rollout import RolloutRunner, RolloutSpec
from alfagent.policies.network import build_network
from alfagent.storage.files import decoding
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState


def is_foreign(env: Env, spec: RunSpec, progress: RunState) -> bool:
    """Whether random play, or the champion's, goes otherwise here than it did in training.

    An environment that does not repeat itself under a seed, such as a robot, gets the benefit.
    """
    if progress.training is None:
        return False
    interface = spec.interface
    with decoding("The saved state of training"):
        seed, digest = progress.training["survey"]
        seed, witness = int(seed), progress.training["evaluator"]["witness"]
        witness = witness and (int(witness[0]), float(witness[1]))
    if (found := probe(env, interface, seed).digest) != digest:
        return found == probe(env, interface, seed).digest
    if not witness:
        return False
    network, runner = (
        build_network(progress.champion, interface.heads),
        RolloutRunner(env, interface),
    )
    episode = RolloutSpec(network, witness[0], spec.config.max_episode_steps)
    total = runner.play(episode).total_reward
    return not math.isclose(total, witness[1]) and total == runner.play(episode).total_reward
