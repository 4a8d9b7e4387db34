"""The worker process and its queue, with a stand-in for the GPU whose "time" counts its runs."""

import time

import pytest

from tests.support.kernels import job
from tests.support.standin import open_standin
from tilescope.kernels.gpu import live


@pytest.fixture
def queue():
    made = live.GpuQueue(open_standin())
    yield made
    made.gpu.child.stop()


def result(queue, viewer, text):
    for _ in range(1500):
        if (status := queue.status(viewer, job(text))).state != "pending":
            return status
        time.sleep(0.02)
    raise AssertionError("still pending")


def ask(queue, viewer, *texts):
    queue.want(viewer, [job(text) for text in texts])


def test_identical_requests_share_one_run_until_measured_again(queue):
    ask(queue, "one", "same")
    ask(queue, "two", "same", "next")
    assert [result(queue, "two", text).timing.ms for text in ("same", "next")] == [1, 2]
    queue.forget(job("same"))
    ask(queue, "one", "same")
    assert result(queue, "one", "same").timing.ms == 3


def test_viewers_take_turns_and_see_their_place(queue):
    with queue._changed:  # holds the worker back until both are in line
        ask(queue, "greedy", "a", "b", "c")
        ask(queue, "modest", "z")
        assert queue.status("modest", job("z")).note.endswith("place 2 of 2")
    assert result(queue, "modest", "z").timing.ms == 2


def test_the_queue_and_the_results_are_bounded(queue, monkeypatch):
    monkeypatch.setattr(live, "MAX_WAITING_VIEWERS", 2)
    monkeypatch.setattr(live, "MAX_RESULTS", 1)
    with queue._changed:
        for viewer in "abc":
            ask(queue, viewer, viewer)
        assert "full" in queue.status("c", job("c")).note
    assert result(queue, "b", "b").timing
    assert queue.status("a", job("a")).state == "missing"


@pytest.mark.parametrize(
    "fault, words", [("crash", "crashed"), ("hang", "stopped at its limit"), ("wrong", "is wrong")]
)
def test_a_fault_gives_a_message_and_the_next_run_works(queue, fault, words):
    queue.gpu.seconds = 1 if fault == "hang" else 30
    ask(queue, "one", fault)
    status = result(queue, "one", fault)
    assert words in status.note and status.timing is None
    assert status.state == "failed" and status.is_wrong == (fault == "wrong")
    queue.gpu.seconds = 30
    ask(queue, "one", "fine")
    assert result(queue, "one", "fine").timing


def test_a_worker_that_is_dying_costs_no_job(queue):
    queue.gpu.child.process.kill()
    ask(queue, "one", "fine")
    assert result(queue, "one", "fine").timing
