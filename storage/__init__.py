"""The lineage database and the agent file.

Names are imported on first use: a query needs no Numba, and an agent file no SQLAlchemy.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alfagent.storage.agent_file import Origin as Origin
    from alfagent.storage.agent_file import SavedAgent as SavedAgent
    from alfagent.storage.agent_file import read_agent as read_agent
    from alfagent.storage.agent_file import write_agent as write_agent
    from alfagent.storage.recorder import Recorder as Recorder

_MODULE_OF = {
    "Origin": "agent_file",
    "Recorder": "recorder",
    "SavedAgent": "agent_file",
    "read_agent": "agent_file",
    "write_agent": "agent_file",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
