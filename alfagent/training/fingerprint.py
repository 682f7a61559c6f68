"""Whether an environment that a user passes again is the one that a run was made in."""

import math

from alfagent.evaluation.rollout import Episode, Player
from alfagent.envs.capabilities import Env
from alfagent.envs.probe import survey
from alfagent.training.spec import Experiment
from alfagent.policies.network import build_network
from alfagent.training.state import Progress
from alfagent.storage.files import decoding


def is_foreign(env: Env, experiment: Experiment, progress: Progress) -> bool:
    """Whether random play, or the champion's, goes otherwise here than it did in training.

    An environment that does not repeat itself under a seed, such as a robot, gets the benefit.
    """
    if progress.training is None:
        return False
    interface = experiment.interface
    with decoding("The saved state of training"):
        seed, digest = progress.training["survey"]
        seed, witness = int(seed), progress.training["evaluator"]["witness"]
        witness = witness and (int(witness[0]), float(witness[1]))
    if (found := survey(env, interface, seed).digest) != digest:
        return found == survey(env, interface, seed).digest
    if not witness:
        return False
    network, player = build_network(progress.champion, interface.heads), Player(env, interface)
    episode = Episode(network, witness[0], experiment.config.max_episode_steps)
    total = player.play(episode).total_reward
    return not math.isclose(total, witness[1]) and total == player.play(episode).total_reward
