"""Makes Gymnasium's BipedalWalker repeat an episode under its seed."""

from typing import Any

from alfagent.envs.capabilities import Env


def renew_world(env: Env) -> None:
    """Call this before `reset`. It leaves any other environment alone.

    A used Box2D world resolves contacts in another order than a new one, and the rounding errors
    grow into another episode. LunarLander builds a world for each episode, but BipedalWalker
    keeps its own.
    """
    walker: Any = env.unwrapped
    if type(walker).__module__ == "gymnasium.envs.box2d.bipedal_walker":
        walker._destroy()
        if not walker.world.bodyCount:  # otherwise the user has added bodies, which must stay
            walker.world = type(walker.world)(gravity=tuple(walker.world.gravity))
