"""From a genome to a runnable network, and from spaces to vectors and back."""

from alfagent.policies.policy import MlpPolicy, Policy, RecurrentPolicy

__all__ = ["MlpPolicy", "Policy", "RecurrentPolicy"]
