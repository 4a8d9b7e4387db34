"""Many viewers on few cores: work is done once, and a fault of the server's is worded as one."""

import os
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

from tests.support.kernels import NAIVE, job
from tilescope.kernels.judge import sandbox
from tilescope.kernels.system.child import Child, ChildLost
from tilescope.viz.workers import pool


def nap(_job):
    time.sleep(2)
    return "rested"


def die(_job):
    os._exit(1)


process_id = pool.in_worker_process(os.getpid)


def test_viewers_who_miss_together_share_one_result():
    calls, together = [], threading.Barrier(8)

    @pool.shared_cache(1)
    def slow():
        calls.append(time.sleep(0.05))
        return object()

    with ThreadPoolExecutor(8) as threads:
        results = set(threads.map(lambda _: (together.wait(), slow())[1], range(8)))
    assert len(calls) == len(results) == 1


def test_a_server_traces_in_another_process_and_a_command_in_its_own():
    def on_a_server():
        pool.current_page.set("page")
        return process_id()

    assert copy_context().run(on_a_server) != process_id() == os.getpid()


def test_waiting_for_a_core_is_not_work(monkeypatch):
    monkeypatch.setattr(sandbox, "WORK_SECONDS", 1.9)
    assert sandbox.in_sandbox(nap, job(NAIVE)) == "rested"


@pytest.mark.parametrize("function, patience, words", [("die", 60, "crashed"), ("nap", -4, "busy")])
def test_a_crashed_or_busy_tracer_does_not_blame_the_kernel(monkeypatch, function, patience, words):
    monkeypatch.setattr(sandbox, "PATIENCE_SECONDS", patience)
    with pytest.raises(ChildLost, match=words) as lost:
        sandbox.in_sandbox(f"tests.viz.workers.test_shared_server:{function}", job(NAIVE))
    assert "endless" not in str(lost.value)


def sandbox_process_id(_job):
    return os.getpid()


def test_a_sandbox_that_was_started_early_serves_one_call():
    name = "tests.viz.workers.test_shared_server:sandbox_process_id"
    sandbox.start_early(name)
    early = sandbox._early_children[name]
    early.importing.join()
    early_id = early.child.process.pid
    assert sandbox.in_sandbox(name, job(NAIVE)) == early_id != sandbox.in_sandbox(name, job(NAIVE))


def reading_threads():
    stacks = [traceback.format_stack(frame) for frame in sys._current_frames().values()]
    return [stack[-1] for stack in stacks if "pickle.load" in stack[-1] or "stdin" in stack[-1]]


def test_a_child_has_no_read_pending_during_a_call():
    child = Child("The child")
    assert child.call(reading_threads, seconds=60) == []
    child.stop()
