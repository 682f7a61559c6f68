"""Playing one episode, from its start or from a snapshot."""

import pickle
import random
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from alfagent.config import is_whole
from alfagent.envs.box2d import renew_world
from alfagent.envs.capabilities import Env, Resumable, place_reader, simulator_of, success_key_of
from alfagent.envs.contract import as_reward, seed_note, unusable
from alfagent.envs.randomness import RandomnessWatch, seed_globals
from alfagent.envs.threshold import tapped_layer, tapping
from alfagent.errors import EpisodeError
from alfagent.evaluation.explorer import Exploration, Explorer, explore_compiled
from alfagent.genome import Floats
from alfagent.policies.exploration import Experience
from alfagent.policies.interface import Interface, scale_and_act
from alfagent.policies.network import Network
from alfagent.records import NO_PLACE, SNAPSHOT_INTERVAL, Trajectory
from alfagent.runtime.interrupts import check_interrupt

SAMPLE_SIZE = 32  # inputs in an observation sample
MAX_TRAJECTORY_BYTES = 64 * 2**20


class RolloutSpec(NamedTuple):
    network: Network
    seed: int
    max_steps: int
    recorded: bool = False  # return the trajectory
    sampled: bool = False  # return a sample of the inputs
    checked: bool = False  # return the digest, and whether the environment drew random numbers
    # To resume an episode: the environment's snapshot, and the network's values, at that point.
    snapshot: Any = None
    values: Floats | None = None
    max_bytes: float = MAX_TRAJECTORY_BYTES  # a larger episode is scored, but not recorded
    exploration: Exploration | None = None  # add noise to the actions, and return the experience


class EpisodeResult(NamedTuple):
    total_reward: float
    success: bool
    steps: int
    trajectory: Trajectory | None = None  # of these steps alone
    observation_sample: Floats | None = None  # (at most SAMPLE_SIZE, inputs)
    digest: int | None = None  # of every input and reward, and the success
    drew_random: bool = False
    # It ended by itself, with the registered environment's rewards, so a spec's threshold applies.
    as_registered: bool = True
    experience: Experience | None = None

    @classmethod
    def repeating(cls, trajectory: Trajectory) -> Self:
        """Of an episode that need not be played, because it would be this one again."""
        return cls(trajectory.total_reward, trajectory.success, 0, trajectory)


class RolloutRunner:
    """Plays episodes on one environment, through all of its wrappers.

    Each episode seeds the global random generators. See `global_generators_restored`.
    """

    def __init__(self, env: Env, interface: Interface) -> None:
        self.env, self._interface = env, interface
        self._place, self._success_key = place_reader(env), success_key_of(env)
        self._snapshot = env.snapshot if isinstance(env, Resumable) else None
        self._simulator = simulator_of(env) if interface.is_unscaled else None
        self._tapped = None if self._success_key else tapped_layer(env)

    @property
    def is_compiled(self) -> bool:
        """If so, `play` releases the interpreter lock and may be called from several threads."""
        return self._simulator is not None

    def ignores_seeds(self, seeds: Iterable[int]) -> bool:
        """True only if proven: a simulator starts from one snapshot, on which all else depends."""
        if self._simulator is None:
            return False
        return len({pickle.dumps(self._simulator.start(seed)) for seed in seeds}) == 1

    def play(self, spec: RolloutSpec) -> EpisodeResult:
        values = spec.network.new_values() if spec.values is None else spec.values.copy()
        if self._simulator is None:
            return self._play_in_python(spec, values)
        start = self._simulator.start(spec.seed) if spec.snapshot is None else spec.snapshot
        if spec.exploration:
            noise = spec.exploration.noise(spec.network, spec.seed)
            played = explore_compiled(self._simulator, start, spec.network, noise, spec.max_steps)
            figures = float(played.rewards.sum()), played.success, len(played.rewards)
            return EpisodeResult(*figures, experience=played)
        recorded = spec.recorded or spec.sampled or spec.checked
        trajectory = self._simulator.play(start, spec.network, values, spec.max_steps, recorded)
        inputs, rewards, success = trajectory.inputs, trajectory.rewards, trajectory.success
        return EpisodeResult(
            total_reward=trajectory.total_reward,
            success=success,
            steps=len(rewards),
            trajectory=trajectory if spec.recorded else None,
            observation_sample=(
                inputs[:: 1 + len(inputs) // SAMPLE_SIZE].copy() if spec.sampled else None
            ),
            digest=_digest(zlib.crc32(inputs.tobytes()), rewards, success)
            if spec.checked
            else None,
            as_registered=len(rewards) < spec.max_steps,
        )

    def _play_in_python(self, spec: RolloutSpec, values: Floats) -> EpisodeResult:
        seed_globals(spec.seed)
        watch = RandomnessWatch(self.env, spec.seed) if spec.checked else None
        try:
            with tapping(self._tapped) as tap:
                result = self._step_through(spec, values)
        except Exception as error:
            error.add_note(seed_note(spec.seed))
            raise
        if tap and not (tap.ended and tap.has_total(result.total_reward)):
            result = result._replace(as_registered=False)
        return result._replace(drew_random=True) if watch and watch.drew() else result

    def _step_through(self, spec: RolloutSpec, values: Floats) -> EpisodeResult:
        env, interface, network, seed = self.env, self._interface, spec.network, spec.seed
        flatten, make_action, scaling = interface.flatten, interface.make_action, interface.scaling
        inputs, action = np.empty(interface.n_inputs, np.float32), np.empty(len(interface.heads))
        renew_world(env)
        observation, info = env.reset(seed=seed)
        if spec.snapshot is not None and isinstance(env, Resumable):
            observation = env.restore(spec.snapshot)

        recording = _Recording() if spec.recorded else None
        sample = _Reservoir(seed) if spec.sampled else None
        explorer = self._explorer(spec)
        rewards, checksum, checked, ended = [], 0, spec.checked, False
        for step in range(spec.max_steps):
            check_interrupt()
            if not scale_and_act(network, values, scaling, flatten(observation), inputs, action):
                raise unusable("observation", observation, step, seed)
            if explorer:
                explorer.perturb(values, inputs, action)
            if checked:
                checksum = zlib.crc32(inputs.data, checksum)
            if sample:
                sample.offer(step, inputs)
            if recording:
                recording.add(inputs, self._read_place(), action, self._snapshot)
                recording = recording if recording.nbytes <= spec.max_bytes else None
            observation, reward, terminated, truncated, info = env.step(make_action(action))
            rewards.append(as_reward(reward, step, seed))
            if ended := terminated or truncated:
                break

        success, returns = (
            bool(self._success_key and info.get(self._success_key)),
            np.array(rewards),
        )
        experience = None
        if explorer:
            if not (  # the critic estimates what follows, unless nothing does
                terminated
                or scale_and_act(network, values, scaling, flatten(observation), inputs, action)
            ):
                raise unusable("observation", observation, len(rewards), seed)
            experience = explorer.experience(inputs, returns, terminated, truncated, success)
        return EpisodeResult(
            experience=experience,
            total_reward=float(returns.sum()),
            success=success,
            steps=len(returns),
            trajectory=recording.trajectory(returns, success) if recording else None,
            observation_sample=np.array(sample.rows) if sample else None,
            digest=_digest(checksum, returns, success) if checked else None,
            as_registered=bool(ended),
        )

    def _explorer(self, spec: RolloutSpec) -> Explorer | None:
        if (exploration := spec.exploration) is None:
            return None
        noise, snapshot = exploration.noise(spec.network, spec.seed), self._snapshot
        if exploration.waypoints and snapshot:
            return Explorer(spec.network, noise, lambda: (self._read_place(), snapshot()))
        return Explorer(spec.network, noise, None)

    def _read_place(self) -> int:
        if (place := self._place() if self._place else None) is None:
            return NO_PLACE
        if not (is_whole(place) and NO_PLACE <= place < 2**63):
            raise EpisodeError(
                f"place() must return one whole number from 0, or None, not {place!r}. "
                "For a grid, return y * width + x."
            )
        return int(place)


def snapshot_bytes(snapshot: Any) -> int:
    return snapshot.nbytes if isinstance(snapshot, np.ndarray) else len(pickle.dumps(snapshot))


class _Recording:
    def __init__(self) -> None:
        self._rows: list[tuple[Floats, int, Any]] = []
        self._snapshots: list[Any] = []
        self._snapshot_bytes = self.nbytes = 0

    def add(self, inputs: Floats, place: int, action: Any, take_snapshot: Any) -> None:
        if take_snapshot and len(self._rows) % SNAPSHOT_INTERVAL == 0:
            self._snapshots.append(take_snapshot())
            self._snapshot_bytes = self._snapshot_bytes or snapshot_bytes(self._snapshots[0])
            self.nbytes += self._snapshot_bytes
        self._rows.append((inputs.copy(), place, action.copy()))
        self.nbytes += inputs.nbytes + action.nbytes

    def trajectory(self, rewards: Any, success: bool) -> Trajectory:
        inputs, places, actions = map(np.array, zip(*self._rows, strict=True))
        return Trajectory(inputs, places, actions, rewards, self._snapshots, success)


class _Reservoir:
    """A uniform sample of an episode's inputs, however long it turns out to be (Vitter, 1985)."""

    def __init__(self, seed: int) -> None:
        self.rows: list[Floats] = []
        self._rng = random.Random(seed)

    def offer(self, step: int, inputs: Floats) -> None:
        if step < SAMPLE_SIZE:
            self.rows.append(inputs.copy())
        elif (slot := self._rng.randint(0, step)) < SAMPLE_SIZE:
            self.rows[slot] = inputs.copy()


def _digest(inputs_checksum: int, rewards: Any, success: bool) -> int:
    return zlib.crc32(rewards.tobytes() + bytes([success]), inputs_checksum)
