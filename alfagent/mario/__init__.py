"""Super Mario Bros. from RAM tiles. Importing this registers the `alfagent/<env_id>` ids."""

from alfagent.mario.controller import BUTTONS, PAD_MOVEMENT
from alfagent.mario.env import make_mario
from alfagent.mario.wrappers import RamTileObservation

__all__ = ["BUTTONS", "PAD_MOVEMENT", "RamTileObservation", "make_mario"]
