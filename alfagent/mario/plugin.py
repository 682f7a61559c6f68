"""All that the generic code needs to know about Mario."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from alfagent.envs.capabilities import Env
from alfagent.envs.plugins import Assessment, GridView, Options, Plugin, ReportStyle
from alfagent.mario import controller, rules, tiles
from alfagent.mario.assessment import clears_on_nes_py, score_mario
from alfagent.mario.env import CONSOLE_FPS, HeadlessMario, MarioEnv, NesPyMario, make_mario
from alfagent.mario.overlay import Overlay
from alfagent.mario.settings import Settings
from alfagent.mario.stages import NAMESPACE, PLAYABLE_IDS, is_mario_id, stage_of
from alfagent.nes import CoreUnavailableError, load_core

_AGENT_SETTINGS = (
    "observation",
    "actions",
    "frame_skip",
    "motion",
)  # a network is built around these
_BLOCK = 16  # pixels
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}  # a chart has little room for names


class MarioPlugin(Plugin):
    verifier = "nes-py"
    report_style: ReportStyle = ReportStyle(
        success_bonus=rules.CLEAR_BONUS,
        unit="pixels",
        bin_width=_BLOCK,
        view=GridView(
            "the blocks around Mario",
            tiles.ROWS,
            tiles.COLUMNS,
            (tiles.BLOCKS_ABOVE, tiles.BLOCKS_BEHIND),
        ),
        action_names=controller.BUTTONS,
    )

    def owns(self, env_id: str) -> bool:
        return is_mario_id(env_id)

    def ids(self) -> list[str]:
        return PLAYABLE_IDS

    def resolve(self, env_id: str, previous: Mapping[str, Any]) -> tuple[str, Options]:
        stage_of(name := env_id.removeprefix(NAMESPACE))
        return name, self.checked(
            {key: previous[key] for key in _AGENT_SETTINGS if key in previous}
        )

    def checked(self, options: Mapping[str, Any]) -> Options:
        return Settings(**options).options()

    def make(self, env_id: str, **options: Any) -> Env:
        return make_mario(env_id, **options)

    def precompile(self, env_id: str) -> None:
        with contextlib.suppress(CoreUnavailableError):  # the workers fall back to nes-py
            load_core(stage_of(env_id).rom)

    def describe(self, env: Env) -> tuple[str, Options] | None:
        """What `make_mario` returns is fixed by its arguments. A subclass or wrapper may not be."""
        if isinstance(env, MarioEnv) and type(env) in (HeadlessMario, NesPyMario) and env.spec:
            return env.spec.id.removeprefix(NAMESPACE), env.settings.options()
        return None

    def copy_options(self, env: Env) -> Options:
        return {"backend": "headless" if isinstance(env, HeadlessMario) else "nes-py"}

    def network_style(self, options: Mapping[str, Any]) -> ReportStyle | None:
        style, settings = self.report_style, Settings(**options)
        if settings.detailed:
            style = style._replace(view=None)
        if settings.actions:
            names = (" ".join(_ARROWS.get(key, key) for key in each) for each in settings.actions)
            style = style._replace(action_names=tuple(name or "NOOP" for name in names))
        return style

    def assess(self, model: Any, **conditions: Any) -> Assessment | None:
        if isinstance(env := model.get_env(), MarioEnv):
            return score_mario(model, env.settings, **conditions)
        super().check_overrides(conditions)
        return None

    def confirms(self, model: Any) -> bool:
        return not isinstance(model.get_env(), MarioEnv) or clears_on_nes_py(model)

    def check_overrides(self, overrides: Mapping[str, Any]) -> None:
        """`make_mario` checks its own arguments."""

    def fps(self, env: Env) -> float:
        return CONSOLE_FPS if isinstance(env, NesPyMario) else super().fps(env)

    def wrap_for_rendering(
        self, env: Env, render_steps: Callable[[Env, Env], Env], overlay: bool
    ) -> Env:
        if not isinstance(env, NesPyMario):
            return render_steps(env, env)
        shown = Overlay(env) if overlay else env
        env.env = render_steps(env.env, shown)  # beneath the frame skip, every frame can be seen
        return shown


PLUGIN = MarioPlugin()
