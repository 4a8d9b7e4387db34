"""The pool reuses its child processes, contains their failures, and leaves none behind."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from tilescope.kernels.system.child import ChildLost, Crashed
from tilescope.kernels.system.pool import ProcessPool


@pytest.fixture
def pool():
    with closing(ProcessPool("The child", max_idle=1)) as pool:
        yield pool


def test_a_function_or_its_name_runs_in_one_reused_child(pool):
    child_id = pool.call(os.getpid, seconds=60)
    assert pool.call("os:getpid", seconds=60) == child_id != os.getpid()


def test_a_function_that_a_child_cannot_import_is_rejected(pool):
    with pytest.raises(TypeError, match="cannot import"):
        pool.call(lambda: None, seconds=60)


def test_the_call_after_a_crash_or_a_hang_works(pool):
    with pytest.raises(Crashed):
        pool.call(os._exit, 1, seconds=60)
    with pytest.raises(ChildLost, match="limit of 0.3 s"):
        pool.call(time.sleep, 60, seconds=0.3)
    assert pool.call(abs, -1, seconds=60) == 1


def test_a_child_beyond_the_idle_limit_is_stopped():
    child_id = ProcessPool("The child", max_idle=0).call(os.getpid, seconds=60)
    assert not psutil.pid_exists(child_id)


def test_closing_stops_a_call_in_progress_and_refuses_later_ones(pool, tmp_path):
    started = tmp_path / "started"
    program = f"open({str(started)!r}, 'w').close(); import time; time.sleep(60)"
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(pool.call, exec, program, seconds=60)
        while not started.exists() and not call.done():
            time.sleep(0.02)
        pool.close()
        assert isinstance(call.exception(timeout=30), Crashed)
    with pytest.raises(ChildLost):
        pool.call(os.getpid, seconds=60)
