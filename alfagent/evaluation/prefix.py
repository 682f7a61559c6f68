"""Exact reuse of the first steps, on which an offspring acts as its parent did."""

from alfagent.evaluation.rollout import RolloutSpec
from alfagent.policies.network import Network, first_difference
from alfagent.records import ParentTrajectory, Trajectory


def divergence(network: Network, parent: ParentTrajectory) -> int | None:
    """The first step on which the network acts unlike the parent, or None if it never does."""
    trajectory, step = parent
    if step is None:
        values = network.new_values()
        step = first_difference(network, values, trajectory.inputs, trajectory.actions)
    return step if step < len(trajectory) else None


def resumed(spec: RolloutSpec, parent: Trajectory, start: int) -> RolloutSpec:
    """The rest of an episode that is the parent's up to `start`, a step that has a snapshot."""
    network, values = spec.network, None
    if network.recurrent:
        values = network.new_values()
        first_difference(network, values, parent.inputs[:start], parent.actions[:start])
    snapshot = parent.snapshot_at(start)
    return spec._replace(max_steps=spec.max_steps - start, snapshot=snapshot, values=values)
