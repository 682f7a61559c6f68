"""Evolve neural-network agents for Gymnasium environments.

Names are imported on first use, so that the command line starts without NumPy or Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alfagent.alf import ALF as ALF
    from alfagent.config import ALFConfig as ALFConfig
    from alfagent.errors import AlfagentError as AlfagentError
    from alfagent.genome import Genome as Genome
    from alfagent.policies import MlpPolicy as MlpPolicy
    from alfagent.policies import RecurrentPolicy as RecurrentPolicy
    from alfagent.records import Individual as Individual
    from alfagent.records import Offspring as Offspring
    from alfagent.search.base import Emitter as Emitter
    from alfagent.search.base import Problem as Problem
    from alfagent.search.base import Selection as Selection
    from alfagent.search.surrogate.meta_model import MetaModelTournament as MetaModelTournament
    from alfagent.search.tournament import Tournament as Tournament

_MODULE_OF = {
    "ALF": "alf",
    "ALFConfig": "config",
    "AlfagentError": "errors",
    "Emitter": "search.base",
    "Genome": "genome",
    "Individual": "records",
    "MetaModelTournament": "search.surrogate.meta_model",
    "MlpPolicy": "policies",
    "Offspring": "records",
    "Problem": "search.base",
    "RecurrentPolicy": "policies",
    "Selection": "search.base",
    "Tournament": "search.tournament",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
