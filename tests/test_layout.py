"""The rules of the package's layout."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest
from toy_envs import run_python

ROOT = Path(__file__).parents[1]


def imports():
    """Each module's imports within the package, those in functions and for typing included."""
    files = {}
    for folder in ("alfagent", "cli", "storage"):
        for file in (ROOT / folder).rglob("*.py"):
            parts = [
                part for part in file.relative_to(ROOT).with_suffix("").parts if part != "__init__"
            ]
            files[".".join(parts if folder == "alfagent" else ["alfagent", *parts])] = file
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module in files:
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    yield module, submodule if submodule in files else node.module


@pytest.mark.parametrize("depth", [2, None], ids=["packages", "modules"])
def test_there_is_no_import_cycle(depth):
    graph = defaultdict(set)
    for names in imports():
        importer, imported = (tuple(name.split(".")[:depth]) for name in names)
        if importer != imported[: len(importer)]:  # a package may import its own modules
            graph[importer].add(imported)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 10


def test_training_cartpole_imports_nothing_of_mario():
    script = """
import sys
from alfagent.cli import cli
cli(["train", "CartPole-v1", "--generations", "1"], standalone_mode=False)
parts = {part for name in sys.modules for part in name.split(".")}
print("imported:", sorted(parts & {"mario", "nes", "nes_py", "gym_super_mario_bros"}))
"""
    assert "imported: []" in run_python("-c", script)
