"""What solves a task."""

from dataclasses import dataclass

from alfagent.config import ALFConfig
from alfagent.envs.capabilities import Env, nominal_threshold_of, success_key_of
from alfagent.envs.probe import Probe
from alfagent.envs.threshold import has_registered_time_limit


@dataclass(frozen=True)
class Goal:
    """A mean return or a share of successful episodes to reach. With no target, nothing solves."""

    target: float | None
    description: str
    by_success: bool = False
    from_spec: bool = False  # so it applies only to episodes that are `as_registered`
    nominal_return: float | None = None  # of a success

    @classmethod
    def choose(cls, threshold: float | None, config: ALFConfig, env: Env, probe: Probe) -> Goal:
        """The user's threshold, else the environment's `success_key`, else its spec's threshold."""
        if threshold is not None:
            return cls(threshold, f"a mean return of {threshold:g}")
        if success_key_of(env):
            text = f"success in {config.success_rate:.0%} of episodes" if probe.noisy else "success"
            return cls(config.success_rate, text, True, nominal_return=nominal_threshold_of(env))
        if (spec := env.spec) is None or spec.reward_threshold is None:
            return cls(None, "none, since there is no fitness_threshold")
        if probe.alters_rewards or not has_registered_time_limit(spec):
            change = "rewards" if probe.alters_rewards else "time limit"
            return cls(None, f"none, since {spec.id}'s threshold is for its own {change}")
        return cls(
            spec.reward_threshold, f"a mean return of {spec.reward_threshold:g}", False, True
        )

    @property
    def target_return(self) -> float | None:
        """The paper's f_t."""
        return self.nominal_return if self.by_success else self.target

    def measure(self, total_reward: float, success: float) -> float:
        """The quantity that `target` is for."""
        return float(success) if self.by_success else total_reward

    def applies_to(self, as_registered: bool) -> bool:
        return as_registered or not self.from_spec

    def met_by(self, measure: float) -> bool:
        return self.target is not None and measure >= self.target
