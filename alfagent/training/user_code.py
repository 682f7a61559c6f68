"""Selections and emitters in a saved run.

A file holds no code, and nothing that it names is imported. Of a user's class only the name and the
plain attributes are saved, so that the same object is recognised when it is passed again.
"""

import dataclasses
import hashlib
from dataclasses import dataclass

from alfagent.config import check_choice
from alfagent.records import State
from alfagent.search.base import Emitter, Selection
from alfagent.search.checks import is_built_in
from alfagent.search.surrogate.meta_model import MetaModelTournament
from alfagent.search.tournament import Tournament

NOT_SAVED = "not saved"  # stands for a judge or a classifier


@dataclass(frozen=True)
class Missing:
    """Takes the place of the user's code in a loaded agent, which plays but cannot train on."""

    saved: State
    what: str
    how: str  # to pass it again


def describe_selection(selection: Selection | Missing | None) -> State | None:
    if not isinstance(selection, Selection):
        return selection.saved if selection else None
    described = {} if is_built_in(type(selection)) else _describe_object(selection)
    if isinstance(selection, Tournament):
        described["kind"] = selection.kind
        for field in dataclasses.fields(selection):
            value = getattr(selection, field.name)
            is_plain = isinstance(value, str | int | float | None)
            described[field.name] = value if is_plain else NOT_SAVED
    return described


def selection_from(saved: State | None) -> Selection | Missing | None:
    if saved is None:
        return None
    if "class" in saved:
        return Missing(saved, f"selection {saved['class']}", f"selection={saved['class']}(...)")
    kinds = {kind.kind: kind for kind in (Tournament, MetaModelTournament)}
    check_choice("selection", saved["kind"], kinds)
    unsaved = [name for name, value in saved.items() if value == NOT_SAVED]
    selection = kinds[saved["kind"]](**{k: saved[k] for k in saved if k not in ("kind", *unsaved)})
    how = f"selection={type(selection).__name__}({', '.join(f'{k}=...' for k in unsaved)})"
    return Missing(saved, " and ".join(unsaved), how) if unsaved else selection


def describe_emitters(emitters: tuple[str | Emitter, ...] | Missing | None) -> State | None:
    if not isinstance(emitters, tuple):
        return emitters.saved if emitters else None
    return {
        each if isinstance(each, str) else each.name: (
            None if isinstance(each, str) else _describe_object(each)
        )
        for each in emitters
    }


def emitters_from(saved: State | None) -> tuple[str, ...] | Missing | None:
    if saved is None:
        return None
    if not (classes := [each["class"] for each in saved.values() if each]):
        return tuple(saved)
    listed = [f"{each['class']}(...)" if each else repr(name) for name, each in saved.items()]
    return Missing(saved, f"emitter {' and '.join(classes)}", f"emitters=[{', '.join(listed)}]")


def _describe_object(component: object) -> State:
    settings: State = {}
    for name, value in vars(component).items():
        if isinstance(value, int | float | str) and not name.startswith("_"):
            # Text may be private, and a hash is enough to recognise it.
            is_text = isinstance(value, str)
            settings[name] = hashlib.sha256(ascii(value).encode()).hexdigest() if is_text else value
    return settings | {"class": type(component).__name__}
