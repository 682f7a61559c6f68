"""Selection strategies other than ALF's own."""

from alfagent.selection.meta_model import MetaModelTournament
from alfagent.selection.saved import selection_from_state
from alfagent.selection.tournament import Tournament

__all__ = ["MetaModelTournament", "Tournament", "selection_from_state"]
