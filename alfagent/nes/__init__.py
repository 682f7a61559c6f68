"""An NES that draws nothing and whose RAM equals nes-py's after every frame."""

from alfagent.nes.console import Console, new_console, run_frame
from alfagent.nes.layout import CONSOLE_SIZE, RAM_SIZE
from alfagent.nes.loader import CoreUnavailableError, load_core

__all__ = [
    "CONSOLE_SIZE",
    "RAM_SIZE",
    "Console",
    "CoreUnavailableError",
    "load_core",
    "new_console",
    "run_frame",
]
