"""The lineage database and the agent file.

Names are imported on first use: a query needs no Numba, and only a recorder needs SQLAlchemy.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alfagent.storage.agent_file import Origin as Origin
    from alfagent.storage.agent_file import SavedAgent as SavedAgent
    from alfagent.storage.agent_file import read_agent as read_agent
    from alfagent.storage.agent_file import write_agent as write_agent
    from alfagent.storage.entries import GenerationRecord as GenerationRecord
    from alfagent.storage.entries import GenomeRecord as GenomeRecord
    from alfagent.storage.entries import MetricRecord as MetricRecord
    from alfagent.storage.entries import RunRecord as RunRecord
    from alfagent.storage.entries import SpeciesRecord as SpeciesRecord
    from alfagent.storage.lineage import LineageDB as LineageDB
    from alfagent.storage.recorder import Recorder as Recorder
    from alfagent.storage.run_names import check_run_name as check_run_name

_MODULE_OF = {
    "GenerationRecord": "entries",
    "GenomeRecord": "entries",
    "LineageDB": "lineage",
    "MetricRecord": "entries",
    "Origin": "agent_file",
    "Recorder": "recorder",
    "RunRecord": "entries",
    "SavedAgent": "agent_file",
    "SpeciesRecord": "entries",
    "check_run_name": "run_names",
    "read_agent": "agent_file",
    "write_agent": "agent_file",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
