"""A run as one self-contained HTML page."""

from pathlib import Path

from alfagent.errors import import_extra
from alfagent.runtime.file_kinds import FileKind
from alfagent.runtime.files import PathLike, atomic_write, check_destination
from alfagent.storage import LineageDB

__all__ = ["write_report"]


def write_report(db: LineageDB | PathLike, run: str, out: PathLike = "report.html") -> Path:
    """Write the report on the run named `run` to `out`, and return that path.

    An existing file is replaced only if it is an earlier report.
    """
    lineage = db if isinstance(db, LineageDB) else LineageDB(db)
    lineage.best(run)  # refuse an unknown or empty run before the slow imports
    path = Path(out).expanduser()
    check_destination(path, FileKind.REPORT)
    for package in ("jinja2", "matplotlib"):
        import_extra(package, "report")
    from alfagent.report.page import render_page

    page = render_page(lineage, run)
    with atomic_write(path) as file:
        file.write(page.encode())
    return path
