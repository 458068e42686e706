import json
import random
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from providers.scripted import decision
from stores.home import Home
from tests.driving import run, start, wait_until
from tests.embedding import WordEmbedder, add, filler, found, opened
from tests.servers import Stream

FACT, PARAPHRASE = "The dog is in the car", "hound automobile"
MEMORIES = 1101  # Chroma writes its graph files after 1,000 vectors
COUNT = """import chromadb, settings, sys
client = chromadb.PersistentClient(sys.argv[1], chromadb.Settings(anonymized_telemetry=False))
print([collection.count() for collection in client.list_collections()])"""


def workers(home, parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            found += [child] * (str(home.index) in child.cmdline())
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def counts_in_chroma(home):
    wait_until(lambda: not workers(home))
    return json.loads(subprocess.check_output([sys.executable, "-c", COUNT, home.index]))


def garble(home, name):
    [file] = home.index.rglob(name)
    file.write_bytes(random.Random(0).randbytes(file.stat().st_size))


def settle(recall):
    recall.catch_up()
    recall.finish()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("indexed"))
    home.create()
    with opened(home, warnings=[]) as (stores, recall):
        add(stores, FACT, *filler(MEMORIES - 1))
        settle(recall)
    wait_until(lambda: not workers(home))
    return home


@pytest.fixture
def indexed(original, tmp_path):
    return Home(shutil.copytree(original.root, tmp_path / "indexed"))


def test_a_sound_index_is_kept_and_looks_past_forgotten_memories(indexed):
    embedder, warnings = WordEmbedder(), []
    with opened(indexed, embedder, warnings) as (stores, recall):
        gone = add(stores, *(f"dog car doctor n{number}" for number in range(100)))
        settle(recall)
        stores.memories.forget(gone)
        assert found(recall, "hound automobile physician")[0] == FACT
    assert not warnings
    assert len(embedder.seen) < 120


@pytest.mark.parametrize("name", ["chroma.sqlite3", "header.bin", "data_level0.bin", "*.pickle"])
def test_a_damaged_index_is_set_aside_and_rebuilt(indexed, name):
    garble(indexed, name)
    warnings = []
    with opened(indexed, warnings=warnings) as (_, recall):
        recall.catch_up()
        assert found(recall, PARAPHRASE)[0] == FACT
        recall.finish()
        assert found(recall, PARAPHRASE)[0] == FACT
    assert len(warnings) == 1
    assert "set aside" in warnings[0]
    assert (indexed.state / "chroma.damaged" / "chroma.sqlite3").exists()


def test_garbage_that_chroma_may_read_past_loses_no_memory(indexed):
    garble(indexed, "link_lists.bin")
    garble(indexed, "length.bin")
    with opened(indexed, warnings=[]) as (stores, recall):
        add(stores, "The doctor", *filler(40, MEMORIES))
        settle(recall)
        assert found(recall, PARAPHRASE)[0] == FACT
        assert found(recall, "physician")[0] == "The doctor"


def test_an_index_that_is_deleted_before_or_during_a_run_is_made_again(indexed):
    shutil.rmtree(indexed.index)
    with opened(indexed, warnings=[]) as (_, recall):
        settle(recall)
        shutil.rmtree(indexed.index)
        settle(recall)
        assert found(recall, PARAPHRASE)[0] == FACT
    assert counts_in_chroma(indexed) == [MEMORIES]


def test_recall_goes_on_without_a_chroma_that_keeps_dying(indexed):
    warnings = []
    with opened(indexed, warnings=warnings) as (_, recall):
        for _ in range(2):
            settle(recall)
            workers(indexed)[0].kill()
            assert found(recall, PARAPHRASE)[0] == FACT
        settle(recall)
        assert not workers(indexed)
    assert len(warnings) == 2
    assert "directly" in warnings[1]


@pytest.mark.parametrize("change", [{"name": "other", "size": 48}, {"name": "other"}, {}], ids=str)
def test_another_embedder_reindexes_even_at_the_same_size_and_under_the_same_name(indexed, change):
    warnings = []
    with opened(indexed, WordEmbedder(seed=1, **change), warnings) as (_, recall):
        settle(recall)
        assert found(recall, PARAPHRASE)[0] == FACT
    assert not warnings


def test_an_embedder_may_change_its_size_in_the_middle_of_a_run(home):
    embedder = WordEmbedder()
    with opened(home, embedder) as (stores, recall):
        add(stores, FACT, *filler(50))
        recall.catch_up()
        embedder.size = 64
        assert found(recall, "dog")[0] == FACT
        recall.catch_up()
        assert found(recall, PARAPHRASE)[0] == FACT


def test_what_a_node_rolls_back_never_reaches_chroma(home):
    with opened(home, warnings=[]) as (stores, recall):
        with suppress(KeyboardInterrupt), stores.ledger.transaction():
            add(stores, "My dog barks", *filler(300))
            settle(recall)
            assert found(recall, "hound")[0] == "My dog barks"
            raise KeyboardInterrupt
        add(stores, *filler(150, 1000), FACT, *filler(150, 2000))
        settle(recall)
        assert found(recall, PARAPHRASE)[0] == FACT


def test_after_a_run_chroma_holds_every_vector(home):
    script = [decision("think", f"Step {number}.", {"long_term_add": [f"Fact {number}"]}) for number in range(3)]
    run(home, script, embedder=WordEmbedder())
    with opened(home) as (stores, _):
        assert counts_in_chroma(home) == [stores.memories.newest_id()]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_worker_ends_with_its_run(home, server, monkeypatch, ending):
    monkeypatch.setenv("AGENT_EMBEDDER", "openai")
    server.answer = lambda request: Stream([], hang=True)
    with start("run") as agent:
        try:
            [worker] = wait_until(lambda: workers(home, agent.pid))
            agent.send_signal(ending)
            assert "Traceback" not in agent.communicate(timeout=60)[0]
        finally:
            agent.kill()
    wait_until(lambda: has_ended(worker))
