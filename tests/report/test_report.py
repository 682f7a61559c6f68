import re
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from genomes import dense

from alfagent.cli.report import report
from alfagent.errors import InputError, MissingExtraError
from alfagent.genome import INPUT, OUTPUT, Genome, Layer
from alfagent.records import Checkpoint, Evaluation
from alfagent.report import write_report
from alfagent.report.history import History
from alfagent.report.network import network_chart
from alfagent.report.style import inline_svg
from alfagent.storage import LineageDB, Recorder
from tests.storage.synthetic import SyntheticRun, make_settings, record_run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lineage.db"


def record(path, steps, name="run", env_id="SuperMarioBros-1-1-v0"):
    with closing(Recorder.start(path, make_settings(env_id), name=name)) as recorder:
        for step in steps:
            recorder.record(*step)


def test_the_page_is_complete_self_contained_and_keeps_names_as_text(path, tmp_path):
    name, run, out = "<b>x</b>'; --", SyntheticRun(), tmp_path / "new" / "page.html"
    steps = [run.step() for _ in range(12)]
    for generation, _ in steps:
        generation.metrics["<b>$\\metric$"] = 1.0
        generation.born[:] = [replace(e, operators=("<b>operator",)) for e in generation.born]
    record(path, steps, name, env_id="<b>SuperMarioBros")
    result = CliRunner().invoke(report, [name, "--db", str(path), "--out", str(out)])
    assert result.stdout == f"{out}\n", result.exception
    page = out.read_text()
    assert page.count("<svg") == 6
    assert "<h1>&lt;b&gt;x&lt;/b&gt;&#39;; --</h1>" in page
    assert "&lt;b&gt;$\\metric$" in page
    assert not re.search(r"<script|<b>[^+]", page)
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="(.*?)"', page)
    )


def test_one_generation_without_fitness_species_or_connections(path, tmp_path):
    generation, _ = SyntheticRun(births=1).step()
    genome = Genome.unconnected([Layer(3), Layer(1)])
    generation.born[0] = only = replace(
        generation.born[0], fitness=None, species=None, genome=genome
    )
    bare = replace(
        generation, evaluations=[], species=[], metrics={}, best_fitness=None, mean_fitness=None
    )
    record(path, [(bare, Checkpoint({}, {0: only.genome}))], env_id=None)
    page = write_report(LineageDB(path), "run", tmp_path / "page.html").read_text()
    assert "measured no fitness" in page
    assert page.count("<svg") == 2


def test_a_network_with_feedback_is_drawn():
    matrices = {(INPUT, 1): np.ones((2, 3)), (1, 1): -np.eye(2), (1, OUTPUT): np.ones((1, 2))}
    genome = Genome.from_matrices([Layer(3), Layer(2), Layer(1)], matrices)
    assert inline_svg(network_chart(genome, style=None)).count("stroke-dasharray") == 2


def test_a_run_of_dense_champions_gets_a_small_page_that_shows_every_layer(path, tmp_path):
    run, rng, steps = SyntheticRun(births=1), np.random.default_rng(0), []
    for number in range(3):
        generation, _ = run.step()
        genome = dense((2900, 256, 128, 11), rng)
        parents = (number - 1,) if number else ()
        child = replace(generation.born[0], genome=genome, fitness=number, parents=parents)
        generation = replace(generation, born=[child], champion=child, evaluations=[])
        steps.append((generation, Checkpoint({}, {child.id: genome})))
    record(path, steps)
    page = write_report(path, "run", tmp_path / "page.html").read_text()
    assert all(f"16 of {size}" in page for size in (2900, 256, 128))
    assert re.search(r"<td>77\d,\d{3}</td>", page)  # reweighted
    assert len(page) < 500_000


def test_mario_is_charted_in_pixels_and_only_single_failures_are_deaths(path):
    generation, checkpoint = SyntheticRun().step()
    evaluations = [
        Evaluation(0, "selection", 13_000, 1, 1, 9),
        Evaluation(1, "selection", 40, 0, 1, 9),
        Evaluation(2, "selection", 47, 0, 1, 9),
        Evaluation(3, "selection", -5, 0, 1, 9),
        Evaluation(4, "confirmation", 500, 0, 10, 9),
    ]
    cleared = replace(
        generation, evaluations=evaluations, champion=generation.born[0], best_fitness=13_000
    )
    record(path, [(cleared, checkpoint)])
    history = History(LineageDB(path), "run")
    assert history.deaths().counts.tolist() == [[1, 0, 2]]
    assert history.scores()[0].tolist() == [[1], [3000]]


def test_gains_and_operators_add_up(path):
    generations = record_run(path)
    history = History(LineageDB(path), "run")
    gains, scores = history.largest_gains(100), [genome.fitness for genome in history.line]
    assert sum(gain.amount for gain in gains) == pytest.approx(max(scores) - scores[0])
    assert history.largest_gains(1) == [max(gains, key=lambda gain: gain.amount)]
    for gain in gains:
        parent = history.lineage.genome(gain.genome.parents[0])
        assert gain.added - gain.removed == gain.genome.n_connections - parent.n_connections
    born = [one for generation in generations for one in generation.born]
    for operator in history.operators():
        made = [one for one in born if operator.name in one.operators]
        better = [one for one in made if one.fitness > born[one.parents[0]].fitness]
        assert (operator.births, operator.improved) == (len(made), len(better) / len(made))


def test_mistakes_write_nothing(path, tmp_path, monkeypatch):
    record_run(path, generations=1)
    with pytest.raises(InputError, match="Did you mean 'run'"):
        write_report(path, "runs", tmp_path / "page.html")
    with pytest.raises(InputError, match="is a database"):
        write_report(path, "run", path)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(MissingExtraError, match=r"\.\[report\]"):
        write_report(path, "run", tmp_path / "page.html")
    assert list(tmp_path.iterdir()) == [path]
