"""The processes that decode files. The tasks here are the standard library's, which any process can import."""

import os
import subprocess
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from engines import BadInput, Busy, Limits, Settings, TooLarge
from engines.supervisor.pool import ModelPool
from tests.support import wait_until

FOR_EVER = partial(time.sleep, 600)


def pool_with(**limits):
    return closing(ModelPool(Settings(limits=Limits(**limits))))


def test_one_visitors_files_use_their_allowance_hold_up_nobody_else_and_stop_with_them():
    with pool_with(requests_per_visitor=3) as pool:
        pid = pool.media.submit(os.getpid, "a").result(int)
        endless = [pool.media.submit(FOR_EVER, "a") for _ in range(3)]
        with pytest.raises(Busy, match="requests_per_visitor"):
            pool.media.submit(os.getpid, "a")
        assert pool.media.submit(os.getpid, "b").result(int) not in (pid, os.getpid())
        for stream in reversed(endless):
            stream.cancel()
        wait_until(lambda: not psutil.pid_exists(pid))
        assert not pool.media.visitors


@pytest.mark.parametrize(
    ("task", "error", "cause"),
    [
        (partial(os._exit, 1), BadInput, "crashed"),
        (partial(bytearray, 5 * 10**9), TooLarge, "decoding_mb"),
        (FOR_EVER, TooLarge, "decoding_seconds"),
    ],
)
def test_a_task_that_goes_wrong_fails_alone(task, error, cause):
    with pool_with(decoding_seconds=2 if task is FOR_EVER else 120) as pool:
        failing = pool.media.submit(task)
        following = pool.media.submit(partial(abs, -1))
        with pytest.raises(error, match=cause):
            failing.result(object)
        assert following.result(int) == 1


def test_a_newcomer_is_served_while_others_hold_every_process_and_the_whole_queue(tmp_path):
    go = tmp_path / "go"
    wait_for_go = partial(subprocess.call, f"until [ -e '{go}' ]; do sleep 0.1; done", shell=True)
    with pool_with(queue_depth=1) as pool:
        first, second, displaced = (pool.media.submit(wait_for_go, visitor) for visitor in "aab")
        try:
            with pytest.raises(Busy, match="queue_depth"):
                pool.media.submit(os.getpid, "b")
            assert pool.media.submit(partial(abs, -1), "c").result(int) == 1
        finally:
            go.touch()
        with pytest.raises(Busy, match="queue_depth"):
            second.result(int)
        assert [first.result(int), displaced.result(int)] == [0, 0]
