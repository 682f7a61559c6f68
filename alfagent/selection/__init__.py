"""Selection strategies other than ALF's own. Their machinery is imported when a run starts."""

from alfagent.selection.settings import MetaModelTournament, Tournament, selection_from_state

__all__ = ["MetaModelTournament", "Tournament", "selection_from_state"]
