"""All that is fixed for a run, and its saved form."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from alfagent.config import ALFConfig, check_settings, setting
from alfagent.envs.spec import EnvSpec
from alfagent.errors import InputError
from alfagent.policies import MlpPolicy, Policy, RecurrentPolicy
from alfagent.policies.interface import Interface
from alfagent.policies.policy import policy_class
from alfagent.records import State
from alfagent.search.base import Emitter, Selection
from alfagent.search.checks import is_built_in
from alfagent.training import user_code
from alfagent.training.emitters import checked_emitters
from alfagent.training.user_code import Missing

# The settings under which a population's scores and the search's state still hold.
_SEARCH_SETTINGS = ("policy", "policy_class", "config", "selection", "given_emitters")


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    policy_class: type[Policy]
    missing_policy: Missing | None = None  # a user's subclass of it
    interface: Interface
    env_spec: EnvSpec | None
    env_id: str | None  # a label, even where the environment cannot be rebuilt from it
    config: ALFConfig
    selection: Selection | Missing | None
    emitters: tuple[str | Emitter, ...] | Missing | None
    fitness_threshold: float | None = setting(None, -1e300, 1e300)  # as the user gave it
    seed: int = setting(0, 0, 2**63 - 1)

    def __post_init__(self) -> None:
        check_settings(self)
        if not isinstance(self.config, ALFConfig):
            raise InputError(f"config must be an ALFConfig, not {type(self.config).__name__}.")
        if not isinstance(self.selection, Selection | Missing | None):
            raise InputError(
                "selection must be None or an instance of Selection, such as Tournament(), "
                f"not {self.selection!r}."
            )
        if not isinstance(self.emitters, Missing):
            object.__setattr__(self, "emitters", checked_emitters(self.emitters))

    def require_user_code(self) -> tuple[Selection | None, tuple[str | Emitter, ...] | None]:
        """The selection and the emitters, or an error that says what to pass again."""
        selection, emitters = self.selection, self.emitters
        if isinstance(selection, Missing) or isinstance(emitters, Missing) or self.missing_policy:
            parts = (self.missing_policy, selection, emitters)
            missing = [each for each in parts if isinstance(each, Missing)]
            raise InputError(
                f"This agent was trained with its own {' and '.join(e.what for e in missing)}, "
                "which a file cannot hold. To train on, pass the same to ALF.load or ALF.resume: "
                f"{', '.join(each.how for each in missing)}."
            )
        return selection, emitters

    def same_search_as(self, other: RunSpec) -> bool:
        ours, theirs = self.state(), other.state()
        return all(ours[key] == theirs[key] for key in (*_SEARCH_SETTINGS, "given_threshold"))

    def state(self) -> State:
        own_policy = None if is_built_in(self.policy_class) else self.policy_class.__name__
        return {
            "policy": (RecurrentPolicy if self.policy_class.recurrent else MlpPolicy).__name__,
            "policy_class": self.missing_policy.saved["class"]
            if self.missing_policy
            else own_policy,
            "env_id": self.env_id,
            "env_kwargs": self.env_spec.options if self.env_spec else None,
            "seed": self.seed,
            "fitness_threshold": self.fitness_threshold,  # a database gets the one in force
            "given_threshold": self.fitness_threshold,
            "config": dataclasses.asdict(self.config),
            "selection": user_code.describe_selection(self.selection),
            "given_emitters": user_code.describe_emitters(self.emitters),
            "interface": self.interface.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        env_id, options, own = state["env_id"], state["env_kwargs"], state.get("policy_class")
        if not isinstance(env_id, str | None):
            raise TypeError("the environment's id is not text")
        return cls(
            policy_class=policy_class(state["policy"]),
            missing_policy=Missing({"class": own}, f"policy {own}", f"policy={own}")
            if own
            else None,
            interface=Interface.from_state(state["interface"]),
            env_spec=EnvSpec.from_file(env_id, options) if env_id and options is not None else None,
            env_id=env_id,
            # A run from before the gradient emitter gets it, unless it did without our additions.
            config=ALFConfig().updated({"gradient": state["config"]["refine"]} | state["config"]),
            selection=user_code.selection_from(state["selection"]),
            emitters=user_code.emitters_from(state.get("given_emitters")),
            fitness_threshold=state["given_threshold"],
            seed=state["seed"],
        )
