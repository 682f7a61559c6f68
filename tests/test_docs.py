"""The examples, and the Python blocks of the README and the manual, really run."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front, so that a traceback gives the line of the page.
        code = compile("\n" * text.count("\n", 0, block.start(2)) + block[2], page, "exec")
        if not block[1]:
            exec(code, namespace)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    monkeypatch.setattr("builtins.input", lambda _: "1")
    runpy.run_path(str(script), run_name="__main__")
