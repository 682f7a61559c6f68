"""All that is fixed for a run, and its saved form."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from alfagent.config import ALFConfig, check_settings, setting
from alfagent.envs.capabilities import Env, success_key_of
from alfagent.envs.source import EnvSpec
from alfagent.errors import InputError
from alfagent.evaluation.evaluator import Goal
from alfagent.policies import MlpPolicy, Policy, RecurrentPolicy
from alfagent.policies.interface import Interface
from alfagent.policies.policy import policy_class
from alfagent.records import State
from alfagent.search.alf.variation import Variation
from alfagent.search.base import Selection
from alfagent.training.components import selection_from_state


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    policy_class: type[Policy]
    interface: Interface
    env_spec: EnvSpec | None
    env_id: str | None  # a label, even where there is no recipe
    config: ALFConfig
    selection: Selection | None
    fitness_threshold: float | None = setting(None, -1e300, 1e300)  # as the user gave it
    seed: int = setting(0, 0, 2**63 - 1)

    def __post_init__(self) -> None:
        check_settings(self)
        if not isinstance(self.config, ALFConfig):
            raise InputError(f"config must be an ALFConfig, not {type(self.config).__name__}.")
        if isinstance(self.selection, type) or not (
            self.selection is None or hasattr(self.selection, "start")
        ):
            raise InputError(
                "selection must be None, Tournament() or MetaModelTournament(), "
                f"not {self.selection!r}."
            )

    @property
    def variation(self) -> Variation:
        interface, recurrent = self.interface, self.policy_class.recurrent
        return Variation(interface.n_inputs, interface.n_outputs, recurrent, self.config)

    def goal(self, env: Env) -> Goal:
        if self.fitness_threshold is not None:
            return Goal(self.fitness_threshold)
        if success_key_of(env):
            return Goal(self.config.success_rate, by_success=True)
        return Goal(env.spec.reward_threshold if env.spec else None)

    def same_task_as(self, other: RunSpec) -> bool:
        """Whether what was measured and learned under `other` still holds, as far as we know."""
        if self.env_spec and other.env_spec and self.env_spec != other.env_spec:
            return False
        ours, theirs = self.state(), other.state()
        return all(ours[key] == theirs[key] for key in ("config", "selection", "given_threshold"))

    def state(self, env: Env | None = None) -> State:
        """With `env`, the threshold that is in force is noted too, for readers of the database."""
        goal = Goal(self.fitness_threshold) if env is None else self.goal(env)
        return {
            "policy": (RecurrentPolicy if self.policy_class.recurrent else MlpPolicy).__name__,
            "env_id": self.env_id,
            "env_kwargs": self.env_spec.options if self.env_spec else None,
            "seed": self.seed,
            "fitness_threshold": None if goal.by_success else goal.target,
            "given_threshold": self.fitness_threshold,
            "config": dataclasses.asdict(self.config),
            "selection": self.selection.state() if self.selection else None,
            "interface": self.interface.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        env_id, options, selection = state["env_id"], state["env_kwargs"], state["selection"]
        if not isinstance(env_id, str | None):
            raise TypeError("the environment's id is not text")
        return cls(
            policy_class=policy_class(state["policy"]),
            interface=Interface.from_state(state["interface"]),
            env_spec=EnvSpec.from_file(env_id, options) if env_id and options is not None else None,
            env_id=env_id,
            config=ALFConfig().updated(state["config"]),
            selection=None if selection is None else selection_from_state(selection),
            fitness_threshold=state["given_threshold"],
            seed=state["seed"],
        )
