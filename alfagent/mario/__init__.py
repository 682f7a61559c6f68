"""Super Mario Bros. from RAM tiles. Importing this registers the `alfagent/<env_id>` ids."""

from alfagent.mario.env import make_mario
from alfagent.mario.rules import BUTTONS
from alfagent.mario.wrappers import RamTileObservation

__all__ = ["BUTTONS", "RamTileObservation", "make_mario"]
