import os
import subprocess
import sys
from dataclasses import replace

import pytest
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError

from demos.feedback.seals import Seal, Sealer
from demos.feedback.store import VoteStore, all_votes
from engines import BadInput, Busy, Limits, Settings, Unavailable
from tests.support import ROOT, wait_until
from tests.support.hub import Dataset, running_hub

NAME = "owner/votes"
VOTE_AND_EXIT = """
import sys
from demos.feedback.records import Vote
from demos.feedback.store import VoteStore
from engines import Settings
VoteStore(Settings(feedback=sys.argv[1], cache_dir=sys.argv[2])).add(Vote.model_validate_json(sys.argv[3]), "here")
"""


@pytest.fixture
def hub(monkeypatch):
    with running_hub() as hub:
        # The library read HF_ENDPOINT into these two as it was imported.
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setenv("HF_TOKEN", "test")
        yield hub


@pytest.fixture
def on_hub(hub, tmp_path):
    """The settings of a replica, with a disk of its own."""
    return lambda disk: Settings(feedback=f"hf:{NAME}", cache_dir=tmp_path / disk)


@pytest.fixture
def start(hub):
    stores = []

    def start(settings):
        stores.append(store := VoteStore(settings))
        wait_until(lambda: getattr(store.uploader, "last_future", None)).exception()  # the commit at its start
        return store

    yield start
    for store in stores:
        store.uploader.stop()


def test_a_torn_line_costs_no_other_vote_of_any_replica(vote, tmp_path):
    settings = Settings(feedback=str(tmp_path))
    votes = [vote(comment="one\u2028line\n") for _ in range(3)]
    crashing, replica = VoteStore(settings), VoteStore(settings)
    crashing.add(votes[0], "here")
    with next(tmp_path.iterdir()).open("ab") as file:
        file.write('{"id": "é'.encode()[:-1])
    replica.add(votes[1], "here")
    VoteStore(settings).add(votes[2], "here")
    assert all_votes(settings) == (votes, 1)


def test_an_address_has_an_allowance_and_the_folder_a_size(vote, tmp_path):
    store = VoteStore(Settings(feedback=str(tmp_path), limits=Limits(daily_feedback_mb=1, feedback_mb=2)))
    large = vote(texts=("x" * 900_000, ""))
    store.add(large, "here")
    with pytest.raises(Busy, match="daily_feedback_mb"):
        store.add(large, "here")
    store.add(large, "there")
    with pytest.raises(Unavailable, match="feedback_mb"):
        store.add(large, "elsewhere")


def test_an_outage_a_restart_and_a_second_replica_lose_no_vote(hub, on_hub, start, vote):
    votes = [vote(), vote(), vote()]
    hub.is_down = True
    first = start(on_hub("one"))
    first.add(votes[0], "here")
    with pytest.raises(HfHubHTTPError):
        first.uploader.trigger().result()
    with pytest.raises(Unavailable, match="cannot be counted"):
        all_votes(on_hub("one"))
    first.uploader.stop()

    hub.is_down = False
    for store, each in zip([start(on_hub("one")), start(on_hub("two"))], votes[1:], strict=True):
        store.add(each, "here")
        store.uploader.trigger().result()
    assert hub.datasets[NAME].private
    assert all_votes(on_hub("owner")) == all_votes(on_hub("one")) == (votes, 0)


def test_the_last_votes_are_committed_as_the_program_ends(hub, on_hub, vote, tmp_path):
    last = vote()
    command = [sys.executable, "-c", VOTE_AND_EXIT, f"hf:{NAME}", tmp_path / "lost", last.model_dump_json()]
    subprocess.run(command, cwd=ROOT, env=os.environ | hub.environment(tmp_path), check=True)
    assert all_votes(on_hub("owner")) == ([last], 0)


def test_nothing_goes_to_a_dataset_that_is_public_or_becomes_so(hub, on_hub, start, vote):
    store = start(on_hub("one"))
    hub.datasets[NAME].private = False
    store.add(vote(), "here")
    with pytest.raises(BadInput, match="is public"):
        store.uploader.trigger().result()
    with pytest.raises(BadInput, match="is public"):
        start(on_hub("two"))
    assert not hub.datasets[NAME].files
    hub.datasets[NAME] = Dataset(writable=False)
    with pytest.raises(BadInput, match="token that can write"):
        start(on_hub("two"))


def test_replicas_and_restarts_open_a_seal_and_no_other_server_does(on_hub, tmp_path):
    seal = Seal(answers=[], digest=None, system="", sampling={})
    plain, other_disk = Settings(cache_dir=tmp_path / "one"), {"cache_dir": tmp_path / "two"}
    assert Sealer(plain).open(Sealer(plain).close(seal)) == seal
    for shared in (replace(plain, feedback=str(tmp_path)), replace(plain, signing_key="k" * 16), on_hub("one")):
        assert Sealer(replace(shared, **other_disk)).open(Sealer(shared).close(seal)) == seal
    with pytest.raises(BadInput, match="this server wrote"):
        Sealer(replace(plain, **other_disk)).open(Sealer(plain).close(seal))
