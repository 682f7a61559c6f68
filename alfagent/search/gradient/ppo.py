"""Proximal policy optimisation (Schulman et al., 2017), with separate actor and critic networks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from alfagent.genome import Floats
from alfagent.policies.exploration import Experience
from alfagent.policies.network import Doubles
from alfagent.policies.products import Sparse, sparse
from alfagent.records import Component, State
from alfagent.runtime.interrupts import check_interrupt
from alfagent.runtime.threads import Threads
from alfagent.search.gradient import losses
from alfagent.search.gradient.batch import Batch
from alfagent.search.gradient.mlp import (
    Adam,
    Indices,
    Mlp,
    blank_mlp,
    fresh_adam,
    from_bfloat16,
    initialise,
    matrix,
    to_bfloat16,
)
from alfagent.search.gradient.moments import Moments, unit_moments
from alfagent.search.gradient.settings import Settings
from alfagent.search.gradient.window import Window

ACTOR_OUTPUT_GAIN = 0.01  # so that the first policy is close to uniform
FIRST_DEVIATION = 0.75
MAX_DENSITY = 0.25  # of inputs that count as sparse, and are not standardised
# A sparse input is seldom set, so a large random weight on it would take long to unlearn.
SPARSE_INPUT_GAIN = 0.4
LEAST_DEVIATION = 0.05  # of an input, so that one that seldom varies is not blown up
TARGETS_RETAINED = 0.9  # of the value targets' statistics, from one update to the next
IMITATED_SHARE = 0.1  # steps of routes in a batch, for each of the actor's own
FORCED_ODDS = 4  # how much more often a forced step of a route is imitated than another
MIN_MINIBATCHES = 4  # so that a batch of short episodes still takes enough steps of descent
AVERAGING_POWER = 8  # the mean age of the averaged weights is then a tenth of the updates
MAX_LOG_IMPORTANCE = 1.0  # bounds the variance from actions that have since become likely
NO_GRADIENT = 1e-24  # a mean square that only the floor in `descend` has added to
TINY = 1e-30


class PPO(Component):
    """`sample`, of shape (n, n_inputs), shows what the inputs are like."""

    def __init__(self, settings: Settings, heads: Doubles, sample: Floats, n_outputs: int) -> None:
        self._settings, self._heads, self._sample = settings, heads, sample
        self._is_sparse = bool(np.count_nonzero(sample) < MAX_DENSITY * sample.size)
        n_inputs = sample.shape[1]
        self.actor = blank_mlp([n_inputs, *settings.actor_layers, n_outputs], settings.relu)
        self._critic = blank_mlp([n_inputs, *settings.critic_layers, 1], settings.relu)
        self._networks = [(each, fresh_adam(each)) for each in (self.actor, self._critic)]
        self._inputs, self._targets = unit_moments(n_inputs), unit_moments(1)
        self._average = np.zeros_like(self.actor.parameters)
        self._window = Window(heads, settings.window)
        self.updates = 0
        self._is_adopted = False  # until the first update

    def initialise(self, matrices: list[Floats] | None, rng: Generator) -> None:
        """With random weights, or with these for an actor that takes the inputs as they are."""
        input_gain = SPARSE_INPUT_GAIN if self._is_sparse else 1.0
        initialise(self.actor, input_gain, ACTOR_OUTPUT_GAIN, rng)
        initialise(self._critic, input_gain, 1.0, rng)
        if matrices:
            for ours, theirs in zip(self.actor.matrices(), matrices, strict=True):
                ours[:] = theirs
            self.actor.matrices()[0][1:] *= self.input_scaling()[1][:, None]
            self._is_adopted = True

    def input_scaling(self) -> tuple[Doubles, Doubles]:
        """The networks see `(inputs - centre) / deviation`."""
        return self._inputs.mean, self._inputs.deviation(0 if self._is_sparse else LEAST_DEVIATION)

    @property
    def deviation(self) -> float:
        """Of the noise on continuous actions. A learned one shrinks before a good gait is found."""
        return FIRST_DEVIATION * self._decay

    @property
    def _decay(self) -> float:
        return 1 / (1 + self.updates / self._settings.half_life)

    def multiply_adds_per_step(self) -> float:
        """Of an update, roughly: one product forwards and two backwards for each matrix."""
        sizes = [[each.size for each in mlp.matrices()] for mlp, _ in self._networks]
        density = float(np.count_nonzero(self._sample) / self._sample.size)
        used = sum(density * first + sum(others) for first, *others in sizes)
        return 3 * self._settings.epochs * used

    def update(
        self, episodes: list[Experience], routes: list[Experience], rng: Generator, threads: Threads
    ) -> None:
        """Learn from the actor's own episodes, and imitate the routes where they did better.

        The actor may have had an update since it played them.
        """
        self._window.add(episodes, self.deviation)
        settings, played = self._settings, self._window.log_probabilities()
        batch = Batch.of(self._window.episodes() + routes)
        inputs = self._standardised(batch.inputs)
        decay = self._decay
        discount = 1 - (1 - settings.discount) * (decay if settings.horizon_grows else 1)
        own, taught = np.split(batch.steps, [len(played)])

        # The objective is clipped around the actor as it is, and weighted by that actor's ratio
        # to the one that played (Hilton et al., 2021). V-trace corrects the advantages for it.
        values, before = self._assessed(batch, inputs, threads)
        ratios = np.ones(len(values))
        ratios[own] = np.exp(np.minimum(before[own] - played, MAX_LOG_IMPORTANCE))
        traces = np.minimum(ratios, 1)
        advantages = batch.advantages(values, discount, settings.trace_decay * traces)
        targets = self._scaled_targets(values + traces * advantages, own)
        scale = advantages[own].std() + TINY
        advantages = ratios * (advantages - advantages[own].mean()) / scale
        if routes:
            surplus = batch.advantages(values, discount, traces)[taught] / scale
            advantages[taught], before[taught] = surplus.clip(0, 1), losses.IMITATED
            odds = np.where(np.concatenate([each.is_forced() for each in routes]), FORCED_ODDS, 1)
            taught = rng.choice(taught, int(IMITATED_SHARE * len(own)), p=odds / odds.sum())

        weights = advantages.astype(np.float32), settings.clip, decay * settings.entropy_weight
        surrogate = losses.Surrogate(self._heads, self.deviation, batch.samples, before, *weights)
        train = partial(_train, inputs, decay * settings.learning_rate)
        actor, critic = self._networks
        policy = losses.policy_epoch, *actor, surrogate, self._epochs(np.r_[own, taught], rng)
        value = losses.value_epoch, *critic, targets, self._epochs(own, rng)
        threads.run([partial(train, *policy), partial(train, *value)])
        self.updates += 1
        share = np.float32((1 + AVERAGING_POWER) / (self.updates + AVERAGING_POWER))
        self._average += share * (self.actor.parameters - self._average)

    def end_generation(self) -> Mlp:
        """The polynomial-decay average of the actor over its updates (Shamir and Zhang, 2013).

        What `state` leaves out to save room is lost here, so that a resumed run goes on alike.
        """
        average = self.actor._replace(parameters=self._average.copy())
        self.restore(self.state())
        if self._is_sparse:  # an input that has never been set needs no connections
            squares = matrix(self._networks[0][1].square, average.sizes, 0)
            average.matrices()[0][(squares < NO_GRADIENT).all(axis=1)] = 0
        return average

    def _standardised(self, inputs: Sparse) -> Sparse:
        if self._is_sparse:
            return inputs
        old_centre, old_deviation = self.input_scaling()
        dense = inputs.dense(len(old_centre))
        self._inputs = self._inputs.updated(dense)
        centre, deviation = self.input_scaling()
        if self._is_adopted:  # the first statistics must not change what it does
            first, self._is_adopted = self.actor.matrices()[0], False
            first[0] += (((centre - old_centre) / old_deviation)[:, None] * first[1:]).sum(axis=0)
            first[1:] *= (deviation / old_deviation)[:, None]
        return sparse(((dense - centre) / deviation).astype(np.float32))

    def _assessed(self, batch: Batch, inputs: Sparse, threads: Threads) -> tuple[Doubles, Floats]:
        """For each row, the critic's value, and the log probability of its sample."""
        rows = np.arange(len(batch.samples))
        outputs, scaled = threads.run(
            [partial(losses.outputs, mlp, inputs, rows) for mlp, _ in self._networks]
        )
        scale = self._targets.deviation(TINY) if self.updates else 0.0
        values = scaled[:, 0].astype(np.float64) * scale + self._targets.mean
        values[batch.terminal] = 0
        return values, losses.log_probabilities(self._heads, outputs, self.deviation, batch.samples)

    def _scaled_targets(self, targets: Doubles, rows: Indices) -> Floats:
        """PopArt (van Hasselt et al., 2016): the critic's values stay as the scale moves."""
        old = self._targets
        new = self._targets = old.updated(targets[rows, None], TARGETS_RETAINED)
        if self.updates:
            last = self._critic.matrices()[-1]
            last *= old.deviation(TINY) / new.deviation(TINY)
            last[0] += (old.mean - new.mean) / new.deviation(TINY)
        return ((targets - new.mean) / new.deviation(TINY)).astype(np.float32)

    def _epochs(self, rows: Indices, rng: Generator) -> list[Indices]:
        """For each epoch, the rows in a random order, of shape (minibatches, size)."""
        count = min(max(MIN_MINIBATCHES, round(len(rows) / self._settings.minibatch)), len(rows))
        epochs = max(round(self._settings.epochs / len(self._window)), 1)
        orders = (rng.permutation(rows) for _ in range(epochs))
        return [order[len(rows) % count :].reshape(count, -1) for order in orders]

    def state(self) -> State:
        return {
            "networks": [
                [to_bfloat16(mlp.parameters), to_bfloat16(adam.square), adam.steps]
                for mlp, adam in self._networks
            ],
            "average": to_bfloat16(self._average),
            "moments": [self._inputs, self._targets],
            "updates": self.updates,
            "is_sparse": self._is_sparse,  # the weights depend on it, and the sample may change
        }

    def restore(self, state: State) -> None:
        for (mlp, adam), saved in zip(self._networks, state["networks"], strict=True):
            parameters, square, steps = saved
            mlp.parameters[:], adam.square[:] = from_bfloat16(parameters), from_bfloat16(square)
            adam.mean[:], adam.steps[:] = 0, steps
        self._average = from_bfloat16(state["average"])
        self._window.clear()
        self._inputs, self._targets = (
            Moments(mean.reshape(size), variance.reshape(size), float(weight))
            for (mean, variance, weight), size in zip(
                state["moments"], (self._sample.shape[1], 1), strict=True
            )
        )
        self.updates, self._is_sparse = int(state["updates"]), bool(state["is_sparse"])


def _train(
    inputs: Sparse,
    rate: float,
    run_epoch: Callable[..., None],
    mlp: Mlp,
    adam: Adam,
    loss: Any,
    epochs: list[Indices],
) -> None:
    for minibatches in epochs:
        check_interrupt()
        run_epoch(mlp, adam, inputs, minibatches, loss, rate)
