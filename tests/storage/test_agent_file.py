import io
import os
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from genomes import dense

from alfagent.errors import FileFormatError, InputError, StorageError
from alfagent.genome import Genome, Layer
from alfagent.records import Checkpoint
from alfagent.storage import Origin, SavedAgent, agent_file, cells, read_agent, write_agent
from alfagent.storage.state import encode_state
from tests.storage.synthetic import SyntheticRun, file_size_limit, make_settings, mutations


@pytest.fixture
def agent():
    return SavedAgent(make_settings(), SyntheticRun(births=2).step()[1], Origin("abc", 1))


def as_bytes(agent):
    file = io.BytesIO()
    assert write_agent(file, agent) is None
    return file.getvalue()


def members_of(agent):
    with zipfile.ZipFile(io.BytesIO(as_bytes(agent))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


@pytest.mark.parametrize("origin", [None, Origin("abc", 7)])
def test_an_agent_comes_back_exactly(agent, origin):
    loaded = read_agent(io.BytesIO(as_bytes(agent._replace(origin=origin))))
    assert loaded.origin == origin
    assert loaded.checkpoint.genomes == agent.checkpoint.genomes
    assert encode_state(loaded.settings) == encode_state(agent.settings)
    assert encode_state(loaded.checkpoint.state) == encode_state(agent.checkpoint.state)


@pytest.mark.parametrize(
    ("given", "made"), [("a/b", "a/b.zip"), ("b.zip", "b.zip"), ("b.v1", "b.v1")]
)
def test_paths_follow_stable_baselines(agent, tmp_path, given, made):
    assert write_agent(tmp_path / given, agent) == tmp_path / made
    assert read_agent(str(tmp_path / given)).origin == agent.origin


def test_a_missing_file_suggests_the_nearest(agent, tmp_path):
    write_agent(tmp_path / "mario", agent)
    with pytest.raises(StorageError, match="Did you mean 'mario'"):
        read_agent(tmp_path / "maria")


def test_permissions_are_those_of_any_new_file_or_of_the_one_replaced(agent, tmp_path):
    (tmp_path / "plain").touch()
    path = write_agent(tmp_path / "agent", agent)
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o600)
    assert write_agent(path, agent).stat().st_mode & 0o777 == 0o600


def test_a_full_disk_leaves_the_earlier_file_whole(agent, tmp_path):
    path = write_agent(tmp_path / "agent", agent)
    before = path.read_bytes()
    with pytest.raises(StorageError, match="Cannot write"), file_size_limit(len(before) // 2):
        write_agent(path, agent._replace(origin=None))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_an_unusable_path_is_explained(agent, tmp_path):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe.zip")
    for name, reason in [("file/agent", "Not a directory"), ("pipe", "not an ordinary file")]:
        with pytest.raises(StorageError, match=reason):
            write_agent(tmp_path / name, agent)
        with pytest.raises(StorageError, match=reason):
            agent_file.check_agent_destination(tmp_path / name)


def test_checking_a_destination_creates_nothing(tmp_path):
    agent_file.check_agent_destination(tmp_path / "new" / "agent")
    with pytest.raises(StorageError, match="too long"):
        agent_file.check_agent_destination(tmp_path / ("x" * 300))
    assert list(tmp_path.iterdir()) == []


def format_1(agent):
    genomes = {
        key: {"layers": genome.layers, "genes": genome.genes, "weights": genome.weights}
        for key, genome in agent.checkpoint.genomes.items()
    }
    document = {"origin": agent.origin._asdict(), "settings": agent.settings}
    text, arrays = encode_state(document | {"state": agent.checkpoint.state, "genomes": genomes})
    return zipped({"alfagent-format": b"1", "agent.json": text, "arrays.bin": arrays})


def test_format_2_is_written_and_format_1_is_read(agent):
    assert members_of(agent)["alfagent-format"] == b"2"
    assert as_bytes(read_agent(format_1(agent))) == as_bytes(agent)


def test_a_rounded_dense_genome_is_small_and_large_arrays_come_back(agent):
    rng = np.random.default_rng(0)
    genomes = {0: dense((2900, 256, 128, 11), rng)}
    assert len(as_bytes(agent._replace(checkpoint=Checkpoint({}, genomes)))) < 1_100_000
    state = {
        "moment": rng.random(10**6, np.float32),
        "half": rng.integers(9, size=10**6, dtype="u2"),
    }
    loaded = read_agent(io.BytesIO(as_bytes(agent._replace(checkpoint=Checkpoint(state, genomes)))))
    assert loaded.checkpoint.genomes == genomes
    assert encode_state(loaded.checkpoint.state) == encode_state(state)


def test_other_files_are_refused(agent):
    for file, reason in [
        (io.BytesIO(), "not an alfagent agent"),
        (io.BytesIO(as_bytes(agent)[:-30]), "cut short"),
        (zipped({"policy.pth": b""}), "not an alfagent agent"),
        (zipped({"alfagent-format": b"3"}), "Upgrade alfagent"),
        (zipped({"alfagent-format": b"0"}), "no format 0"),
        (zipped({"alfagent-format": b"1"}), "agent.json' is missing"),
        (zipped(members_of(agent), zipfile.ZIP_BZIP2), "other than deflate"),
    ]:
        with pytest.raises(FileFormatError, match=reason):
            read_agent(file)


@pytest.mark.parametrize(
    "damage",
    [
        lambda g: Genome(g.layers, g.genes, g.weights[:-1]),
        lambda g: Genome(g.layers, g.genes, g.weights * np.float32("nan")),
        lambda g: Genome(g.layers, g.genes, g.weights * np.float32("inf")),
        lambda g: Genome(g.layers, g.genes[None], g.weights[None]),
        lambda g: Genome(g.layers, g.genes.astype(float), g.weights),
        lambda g: Genome(g.layers, g.genes[::-1], g.weights),
        lambda g: Genome((Layer(2), *g.layers[1:]), g.genes, g.weights),
        lambda g: Genome((Layer(10**30), *g.layers[1:]), g.genes, g.weights),
    ],
)
def test_a_genome_that_could_not_run_is_neither_loaded_nor_saved(agent, damage):
    checkpoint = Checkpoint({}, {0: damage(agent.checkpoint.genomes[0])})
    agent = agent._replace(checkpoint=checkpoint)
    with pytest.raises(FileFormatError, match="damaged"):
        read_agent(format_1(agent))
    with pytest.raises(StorageError, match="would not load"):
        as_bytes(agent)


@pytest.mark.parametrize(
    ("member", "content", "reason"),
    [
        ("agent.json", lambda: b" " * (2**24 + 1), "past the limit"),
        ("agent.json", lambda: b"[" * 10**6, "damaged"),
        ("agent.json", lambda: b'{"$array":["<f4",[1000000,1000000]]}', "shapes"),
        ("agent.json", lambda: b'{"$array":["|O",[1]]}', "not numeric"),
        ("arrays.zst", lambda: cells.compress([bytes(2**24)]), "shapes"),
        ("arrays.zst", lambda: bytes(100), "damaged"),
    ],
)
def test_bombs_are_refused(agent, member, content, reason):
    with pytest.raises(FileFormatError, match=reason):
        read_agent(zipped(members_of(agent) | {member: content()}))


def test_what_could_not_be_read_back_is_not_written(agent, tmp_path, monkeypatch):
    monkeypatch.setitem(agent_file.SIZE_LIMITS, "arrays.zst", 100)
    with pytest.raises(StorageError, match="past the limit"):
        write_agent(tmp_path / "agent", agent)


def with_zeros(agent, size):
    return agent._replace(settings={"zeros": np.zeros(size, np.uint8)})


@pytest.mark.parametrize("member", ["arrays.bin", "arrays.zst"])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_unread(agent, member):
    members = agent_file._encode(with_zeros(agent, agent_file.EXPANSION_ALLOWANCE))
    if member == "arrays.zst":
        members[member] = cells.compress([members.pop("arrays.bin")])
    file = zipped(members)
    tracemalloc.start()
    try:
        with pytest.raises(FileFormatError, match=f"too large: {member}"):
            read_agent(file)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_the_document_is_checked_before_any_array_is_unpacked():
    document, arrays = encode_state({"notes": np.arange(1000)})
    members = {"alfagent-format": "2", "agent.json": document, "arrays.bin": arrays}
    content = zipped(members, zipfile.ZIP_STORED).getvalue()
    bad_checksum = content.replace(arrays, arrays[::-1])
    with pytest.raises(FileFormatError, match="unknown field `notes`"):
        read_agent(io.BytesIO(bad_checksum))


def test_an_agent_that_compresses_too_well_still_loads(agent, monkeypatch):
    monkeypatch.setattr(agent_file, "EXPANSION_ALLOWANCE", 2**20)
    loaded = read_agent(io.BytesIO(as_bytes(with_zeros(agent, 3 * 2**20))))
    assert np.array_equal(loaded.settings["zeros"], np.zeros(3 * 2**20))


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"settings": {"keys": {(0, 1): 2}}}, InputError),
        ({"settings": [1]}, StorageError),
        ({"origin": Origin("abc", 1.5)}, StorageError),
    ],
)
def test_a_malformed_agent_is_not_saved(agent, tmp_path, fields, error):
    with pytest.raises(error, match=r"cannot be stored|would not load"):
        write_agent(tmp_path / "agent", agent._replace(**fields))
    assert list(tmp_path.iterdir()) == []


def test_a_mutated_file_is_refused_or_unchanged(agent, tmp_path):
    original, path = as_bytes(agent), tmp_path / "agent.zip"
    for data in mutations(original, 600):
        path.write_bytes(data)
        with suppress(FileFormatError):
            assert as_bytes(read_agent(path)) == original


@pytest.mark.parametrize("member", ["agent.json", "arrays.bin", "arrays.zst"])
def test_a_mutated_member_is_refused_or_safe_to_run(agent, member):
    members = agent_file._encode(agent) if member == "arrays.bin" else members_of(agent)
    for data in mutations(members[member], 300):
        with suppress(FileFormatError):
            loaded = read_agent(zipped(members | {member: data}))
            assert all(np.isfinite(g.weights).all() for g in loaded.checkpoint.genomes.values())


def test_agent_files_and_run_names_need_no_sqlalchemy():
    script = (
        "import sys; from alfagent.storage import check_run_name, read_agent;"
        "check_run_name('x' * 200); exit('sqlalchemy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
