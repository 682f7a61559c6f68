"""PPO's hyper-parameters. They depend on the kind of action and on what a step costs."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    actor_layers: tuple[int, ...] = (64, 64)
    critic_layers: tuple[int, ...] = (64, 64)
    relu: bool = False  # otherwise tanh
    batch_steps: int = 2048  # about this many are played for each update
    generation_steps: int = 32_768
    # Cut the first episodes short. A policy that is stuck wastes the rest of a long one.
    episodes_grow: bool = False
    # Learn from each batch while the next is played. With many epochs, the delay slows learning.
    overlapped: bool = False
    minibatch: int = 128
    window: int = 1  # batches that an update learns from
    epochs: int  # passes over each step, shared among those updates
    learning_rate: float = 1e-3
    half_life: float = 200  # updates that halve that rate, the entropy weight and Gaussian noise
    discount: float = 0.99  # gamma
    horizon_grows: bool = False  # 1 - gamma then falls as the learning rate does
    trace_decay: float  # lambda
    clip: float = 0.2
    entropy_weight: float


DISCRETE = Settings(epochs=8, discount=0.997, trace_decay=0.95, entropy_weight=0.003)
CONTINUOUS = Settings(
    episodes_grow=True,
    minibatch=256,
    window=4,
    epochs=12,
    half_life=150,
    horizon_grows=True,
    trace_decay=0.92,
    entropy_weight=0.0,
)
# Where a step costs no more than learning from it, more are played and each is used less often.
COMPILED = Settings(
    actor_layers=(128, 64),
    relu=True,
    batch_steps=8192,
    generation_steps=200_000,
    overlapped=True,
    minibatch=512,
    epochs=2,
    half_life=400,
    trace_decay=0.8,
    entropy_weight=0.01,
)


def settings_for(is_compiled: bool, is_discrete: bool) -> Settings:
    if not is_discrete:
        return CONTINUOUS
    return COMPILED if is_compiled else DISCRETE
