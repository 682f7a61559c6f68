"""The settings of a selection strategy, back from their saved form."""

from dataclasses import dataclass

from alfagent.config import check_choice
from alfagent.errors import AlfagentError
from alfagent.records import State
from alfagent.search.base import Context, Selection, Strategy
from alfagent.search.surrogate.meta_model import MetaModelTournament
from alfagent.search.tournament import NOT_SAVED, Tournament


@dataclass(frozen=True)
class _Incomplete:
    """Loaded settings that lack the user's code. The agent plays, but cannot train on."""

    saved: State
    class_name: str
    missing: list[str]

    def start(self, context: Context) -> Strategy:
        arguments = ", ".join(f"{name}=..." for name in self.missing)
        # Not an InputError: a ValueError from here is taken for a sign of a damaged file.
        raise AlfagentError(
            f"This agent was trained with its own {' and '.join(self.missing)}, which cannot be "
            "saved. To train on, pass the same settings to ALF.load or ALF.resume: "
            f"selection={self.class_name}({arguments})."
        )

    def state(self) -> State:
        return dict(self.saved)


def selection_from_state(state: State) -> Selection:
    """The inverse of `Selection.state`. Nothing that a file names is ever imported."""
    kinds = {kind.kind: kind for kind in (Tournament, MetaModelTournament)}
    check_choice("selection", state["kind"], kinds)
    missing = [name for name, value in state.items() if value == NOT_SAVED]
    given = {name: value for name, value in state.items() if name not in ("kind", *missing)}
    settings = kinds[state["kind"]](**given)
    return _Incomplete(dict(state), type(settings).__name__, missing) if missing else settings
