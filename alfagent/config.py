"""The hyper-parameters, checked once."""

import dataclasses
import math
import numbers
import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any, Self, get_args

from alfagent.errors import InputError, did_you_mean

MAX_POPULATION = 100_000


def setting[T](default: T, low: float, high: float = math.inf) -> T:
    """A dataclass field that `check_settings` holds between two bounds."""
    return field(default=default, metadata={"range": (low, high)})


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def check_settings(settings: Any) -> None:
    """Check the switches and numbers of a frozen dataclass, and make NumPy's numbers plain."""
    for spec in dataclasses.fields(settings):
        value = getattr(settings, spec.name)
        if spec.type is bool and not isinstance(value, bool):
            raise InputError(f"{spec.name} must be true or false, not {value!r}.")
        if "range" not in spec.metadata or (value is None and NoneType in get_args(spec.type)):
            continue
        low, high = spec.metadata["range"]
        whole = spec.type in (int, int | None)
        is_number = is_whole(value) if whole else isinstance(value, numbers.Real)
        if isinstance(value, bool) or not (is_number and low <= value <= high and value < math.inf):
            kind = "a whole number" if whole else "a number"
            bounds = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise InputError(f"{spec.name} must be {kind} {bounds}, not {value!r}.")
        object.__setattr__(settings, spec.name, int(value) if whole else float(value))


def check_choice(name: str, value: object, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        choices, hint = " or ".join(map(repr, known)), did_you_mean(str(value), known)
        raise InputError(f"{name} must be {choices}, not {value!r}.{hint}")


@dataclass(frozen=True, kw_only=True)
class ALFConfig:
    """The defaults are what measures best. `ALFConfig.paper()` is the published algorithm."""

    # The paper's three components
    sss: bool = True
    dap: bool = True
    fbgo: bool = True

    # The paper's Table 1
    population_size: int = setting(80, 2, MAX_POPULATION)  # P_init
    max_population_size: int | None = setting(None, 2, 2 * MAX_POPULATION)  # P_max; None: 2 P_init
    ebb: float = setting(0.05, 0, 1)
    mutation_offset: float = setting(0.1, 0, 1)  # m_o
    mutation_attempts: int = setting(5, 1, 1000)  # m_a
    max_added_nodes: int = setting(5, 1, 1000)  # V_max
    crossover_probability: float = setting(0.7, 0, 1)  # P_cross
    staleness: int = setting(15, 1)
    age_coefficient: float = setting(0.5, 0, 1)  # c_4
    fitness_coefficient: float = setting(0.4, 0, 1)  # c_3
    newcomer_share: float = setting(0.1, 0, 1)  # o_init
    semantic_coefficient: float = setting(0.75, 0)  # c_2
    structural_coefficient: float = setting(0.25, 0)  # c_1
    compatibility_threshold: float = setting(0.3, 0, 1)  # delta_t

    # What the paper leaves open
    initial_fan_in: int = setting(12, 1)  # connections into each output of a new network
    node_fan_in: int = setting(4, 1)  # connections into each added node
    node_mutation_share: float = setting(0.03, 0, 1)  # of the attempts; the rest go to weights
    layer_mutation_share: float = setting(0.01, 0, 1)
    create_share: float = setting(0.2, 0, 1)  # of weight mutations; the rest change weights
    delete_share: float = setting(0.1, 0, 1)
    changed_weights: int = setting(3, 1)  # by one mutation
    selection_pressure: float = setting(3.0, 1, 100)  # 1 draws parents evenly

    # Our additions
    frontier: bool = True
    refine: bool = True  # the "snes" emitter
    gradient: bool = True
    prune: bool = True

    # Episodes
    max_episode_steps: int = setting(100_000, 1)  # for environments that might never end one
    episodes: int = setting(1, 1, 10_000)  # for each candidate in the first round
    race_rounds: int = setting(2, 1, 10)  # of successive halving; each doubles the episodes
    race_cut: float = setting(6.0, 1)  # the reduction factor from one round to the next
    confirmation_episodes: int = setting(100, 2, 100_000)
    success_rate: float = setting(0.9, 0.01, 1)  # the share of cleared episodes that solves a stage

    def __post_init__(self) -> None:
        check_settings(self)
        if self.population_limit < self.population_size:
            raise InputError("max_population_size must be at least population_size.")
        if self.semantic_coefficient + self.structural_coefficient == 0:
            raise InputError("semantic_coefficient and structural_coefficient cannot both be 0.")
        if self.node_mutation_share + self.layer_mutation_share > 1:
            raise InputError("node_mutation_share and layer_mutation_share add up to more than 1.")
        if self.create_share + self.delete_share > 1:
            raise InputError("create_share and delete_share add up to more than 1.")

    @property
    def population_limit(self) -> int:
        return self.max_population_size or 2 * self.population_size

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published algorithm with Table 1, and nothing added."""
        published = cls(
            population_size=150, frontier=False, refine=False, gradient=False, prune=False
        )
        # Left open by the paper. On Mario it gets furthest when nodes are added seldom.
        rare_growth = {"node_mutation_share": 0.005, "layer_mutation_share": 0.002}
        return published.updated(rare_growth | overrides)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        names = [spec.name for spec in dataclasses.fields(self)]
        for name in changes:
            if name not in names:
                raise InputError(f"Unknown setting {name!r}.{did_you_mean(name, names)}")
        return dataclasses.replace(self, **changes)

    def updated_from_file(self, path: str | os.PathLike[str]) -> Self:
        """With the settings of a TOML file, each a top-level `name = value`."""
        try:
            return self.updated(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except (tomllib.TOMLDecodeError, InputError) as error:
            raise InputError(f"{path}: {error}") from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
