"""A stage on the headless core: one step for Gymnasium, or a whole episode in compiled code."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.mario import rules, views
from alfagent.mario.controller import ActionTable, action_table, buttons_of
from alfagent.mario.headless import CLEARED, DIED, PLAYING, boot, step_frame
from alfagent.mario.rules import EPISODE_STATE, EpisodeState
from alfagent.mario.settings import Settings
from alfagent.mario.stages import Stage
from alfagent.nes import CONSOLE_SIZE, Console, load_core
from alfagent.policies.exploration import Experience, Waypoint, perturb
from alfagent.policies.network import Doubles, Network, act, propagate
from alfagent.policies.products import Sparse, compress
from alfagent.records import SNAPSHOT_INTERVAL, Trajectory
from alfagent.runtime.jit import kernel

type Game = NDArray[np.uint8]  # the console, then the episode state: a snapshot is one copy

GAME_SIZE = CONSOLE_SIZE + EPISODE_STATE.itemsize


def episode_state_of(game: Game) -> EpisodeState:
    return game[CONSOLE_SIZE:].view(EPISODE_STATE)[0]


@functools.cache
def _powered_on(stage: Stage) -> tuple[int, Console]:
    core = load_core(stage.rom)
    return core, boot(core, stage.world, stage.number, stage.area)


@dataclass(frozen=True)
class Simulator:
    """Plays episodes of one stage. It is stateless, so it is thread-safe and can be pickled."""

    stage: Stage
    settings: Settings

    @property
    def core(self) -> int:
        return _powered_on(self.stage)[0]

    @functools.cached_property
    def action_table(self) -> ActionTable:
        return action_table(self.settings.actions)

    def reset(self, game: Game, rng: Generator) -> None:
        core, game[:CONSOLE_SIZE] = _powered_on(self.stage)
        episode = episode_state_of(game)
        for _ in range(self.settings.start_episode(game, episode, rng)):
            step_frame(core, game, 0)
        views.begin(game, episode)

    def start(self, seed: int) -> Game:
        """The snapshot after `reset(seed=seed)`."""
        game = np.empty(GAME_SIZE, np.uint8)
        self.reset(game, np.random.default_rng(seed))
        return game

    def play(
        self,
        snapshot: Game,
        network: Network,
        values: Floats,
        max_steps: int,
        recorded: bool = True,
    ) -> Trajectory:
        """Play from `snapshot` until the episode ends. Only a `recorded` one keeps its inputs."""
        game, table = snapshot.copy(), self.action_table
        max_steps = min(max_steps, rules.MAX_FRAMES // self.settings.frame_skip + 1)
        inputs, places, actions, rewards, snapshots, status = _play(
            self.core, game, episode_state_of(game), table, network, values, max_steps, recorded
        )
        return Trajectory(inputs, places, actions, rewards, list(snapshots), status == CLEARED)

    def explore(self, snapshot: Game, network: Network, noise: Floats) -> tuple[Experience, Game]:
        """As `play`, with a row of `noise` on each step's outputs. A wrong turn ends it."""
        game, values = snapshot.copy(), network.new_values()
        inputs, samples, rewards, places, snapshots, status = _explore(
            self.core, game, episode_state_of(game), self.action_table, network, values, noise
        )
        steps = range(0, len(rewards), SNAPSHOT_INTERVAL)
        waypoints = list(map(Waypoint, steps, places.tolist(), snapshots, strict=False))
        ending = status in (DIED, CLEARED), status == rules.STALLED, status == CLEARED
        return Experience(inputs, samples, noise[: len(rewards)], rewards, waypoints, *ending), game


@kernel
def step(
    core: int, game: Game, episode: EpisodeState, buttons: int, inputs: Floats
) -> tuple[float, int]:
    """Hold the controller's byte for a step, and fill `inputs`. Returns reward and status."""
    status = PLAYING
    for _ in range(episode["frame_skip"]):
        status = step_frame(core, game, rules.press(episode, buttons))
        if status != PLAYING:
            break
    return views.finish_step(game, episode, status, buttons, inputs)


@kernel
def _play(
    core: int,
    game: Game,
    episode: EpisodeState,
    table: ActionTable,
    network: Network,
    values: Floats,
    max_steps: int,
    recorded: bool,
) -> tuple[Floats, NDArray[np.int64], Doubles, Doubles, Game, int]:
    # Unless recorded, one row serves all steps. Fresh memory for each would double the time.
    inputs = np.empty((max_steps * recorded + 1, network.n_inputs), np.float32)
    places, rewards = np.empty(max_steps, np.int64), np.empty(max_steps, np.float64)
    actions = np.empty((max_steps, len(network.heads)), np.float64)
    snapshots = np.empty((max_steps // SNAPSHOT_INTERVAL + 1, GAME_SIZE), np.uint8)
    views.observe(game, episode, inputs[0])
    n, n_snapshots, status = 0, 0, PLAYING
    while status == PLAYING and n < max_steps:
        if recorded and n % SNAPSHOT_INTERVAL == 0:
            _copy(game, snapshots[n_snapshots])
            n_snapshots += 1
        places[n] = rules.place_of(game, episode["behind"])
        act(network, values, inputs[n * recorded], actions[n])
        buttons = buttons_of(actions[n], table)
        rewards[n], status = step(core, game, episode, buttons, inputs[(n + 1) * recorded])
        n += 1
    seen, saved = inputs[: n * recorded].copy(), snapshots[:n_snapshots].copy()
    return seen, places[:n].copy(), actions[:n].copy(), rewards[:n].copy(), saved, status


@kernel
def _explore(
    core: int,
    game: Game,
    episode: EpisodeState,
    table: ActionTable,
    network: Network,
    values: Floats,
    noise: Floats,
) -> tuple[Sparse, Floats, Doubles, NDArray[np.int64], Game, int]:
    inputs, action = np.empty(network.n_inputs, np.float32), np.empty(len(network.heads))
    starts, room = np.zeros(len(noise) + 2, np.int64), (len(noise) + 1) * len(inputs)
    columns, entries = np.empty(room, np.int32), np.empty(room, np.float32)
    samples, rewards = np.empty(noise.shape, np.float32), np.empty(len(noise))
    places = np.empty(len(noise) // SNAPSHOT_INTERVAL + 1, np.int64)
    snapshots = np.empty((len(places), GAME_SIZE), np.uint8)
    views.observe(game, episode, inputs)
    n, status = 0, PLAYING
    while True:
        starts[n + 1] = starts[n] + compress(inputs, columns[starts[n] :], entries[starts[n] :])
        if status != PLAYING or n == len(noise):
            break
        if n % SNAPSHOT_INTERVAL == 0:
            places[n // SNAPSHOT_INTERVAL] = rules.place_of(game, episode["behind"])
            _copy(game, snapshots[n // SNAPSHOT_INTERVAL])
        propagate(network, values, inputs)
        perturb(network, values, noise[n], samples[n], action)
        rewards[n], status = step(core, game, episode, buttons_of(action, table), inputs)
        if status == PLAYING and rules.took_wrong_turn(game, episode["behind"]):
            status = DIED
        n += 1
    stop = starts[n + 1]
    seen = Sparse(starts[: n + 2], columns[:stop].copy(), entries[:stop].copy())
    return seen, samples[:n], rewards[:n], places, snapshots, status


@kernel
def _copy(game: Game, snapshot: Game) -> None:
    for i in range(GAME_SIZE):  # assigning the slice takes seconds to compile
        snapshot[i] = game[i]
