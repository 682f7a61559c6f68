import csv
import io
import json
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from alfagent import ALF
from alfagent.cli.lineage import lineage
from alfagent.cli.output import print_rows
from alfagent.storage import LineageDB, Recorder, read_agent
from tests.storage.synthetic import SyntheticRun, make_settings, record_run

AWKWARD_NAMES = ["<b>x</b>'; --", "=1+1", "[bold]x[/]", "\x1b[2J\x9bred\r\n", "マリオ"]


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record_run(tmp_path / "alfagent.db")


def output(*arguments):
    result = CliRunner().invoke(
        lineage, list(map(str, arguments)), catch_exceptions=False, color=True
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def test_every_query_gives_the_same_rows_in_every_format():
    db = LineageDB()
    best = db.best("run")
    root = db.ancestors(best.id)[-1].id
    for arguments, expected in [
        (["runs"], db.runs()),
        (["generations", "run"], db.generations("run")),
        (["species", "run"], db.species("run")),
        (["best", "run", "--db", db.path], [best]),
        (["ancestors", best.id], db.ancestors(best.id)),
        (["ancestors", best.id, "--fitter-only"], db.ancestors(best.id, fitter_only=True)),
        (["descendants", root], db.descendants(root)),
    ]:
        rows = json.loads(output(*arguments, "--format", "json"))
        assert rows == json.loads(json.dumps([record._asdict() for record in expected]))
        header, *lines = csv.reader(io.StringIO(output(*arguments, "--format", "csv")))
        assert (header, len(lines)) == (list(rows[0]), len(rows))
        header, _, *lines = output(*arguments).splitlines()
        assert (header.split(), len(lines)) == (list(rows[0]), len(rows))


def test_estimates_and_emitters_are_shown():
    emitters = [{"name": "alf", "reason": "always"}, {"name": "snes", "reason": "noisy returns"}]
    run, settings = SyntheticRun(), make_settings() | {"emitters": emitters}
    with closing(Recorder.start("alfagent.db", settings, name="noisy")) as recorder:
        recorder.record(*run.step())
        for episodes in (10, 20):
            generation, checkpoint = run.step()
            generation.metrics.update({"best/episodes": episodes, "best/low": 0, "best/high": 1.5})
            recorder.record(generation, checkpoint)

    def estimates(*arguments):
        rows = csv.DictReader(io.StringIO(output(*arguments, "--format", "csv")))
        return [(row["best_episodes"], row["best_low"], row["best_high"]) for row in rows]

    absent, last = ("", "", ""), ("20", "0.0", "1.5")
    assert estimates("runs") == [absent, last]
    assert estimates("generations", "noisy") == [absent, ("10", "0.0", "1.5"), last]
    assert [run.emitters for run in LineageDB().runs()] == [(), ("alf", "snes")]
    assert output("runs").endswith("alf snes\n")


def test_awkward_names_stay_text():
    for name in AWKWARD_NAMES:
        Recorder.start("alfagent.db", make_settings(), name=name)
        assert output("generations", name) == ""
    query = ["sql", "SELECT name, -1 AS '=n' FROM runs WHERE id > 1"]
    assert [row["name"] for row in json.loads(output(*query, "--format", "json"))] == AWKWARD_NAMES
    assert output(*query).splitlines()[2:] == [
        "<b>x</b>'; --       -1",
        "=1+1                -1",
        "[bold]x[/]          -1",
        r"\x1b[2J\x9bred\r\n  -1",
        "マリオ              -1",
    ]
    lines = output(*query, "--format", "csv").splitlines()
    assert lines[:3] == ["name,'=n", "<b>x</b>'; --,-1", "'=1+1,-1"]
    assert all(line.isprintable() for line in lines)


def test_json_is_standard_whatever_the_values(capsys):
    print_rows([{"a": float("inf"), "b": b"\x01", "c": None}], "json")
    print_rows([], "json")
    assert capsys.readouterr().out == '[{"a": null, "b": "01", "c": null}]\n[]\n'


def test_any_genome_can_be_saved_as_an_agent():
    ALF("MlpPolicy", "CartPole-v1", seed=0, n_jobs=1, run_name="pole").learn(1)
    genome_id = LineageDB().sql("SELECT max(id) AS id FROM genomes")[0]["id"]
    assert output("save", genome_id, "agent") == "agent.zip\n"
    assert LineageDB().load_genome(genome_id) in read_agent("agent").checkpoint.genomes.values()


def test_a_query_imports_nothing_heavy():
    script = """
import sys
from alfagent.cli.lineage import lineage
lineage(["best", "run"], standalone_mode=False)
exit(str({"gymnasium", "matplotlib", "numba", "numpy", "sqlalchemy"} & set(sys.modules) or "") or 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
