from contextlib import suppress
from threading import Thread

import pytest

import qnumcheck as qn
from qnumcheck.core import progress


@pytest.fixture
def heard():
    heard = []
    with progress.listening(lambda *report: heard.append(report)):
        yield heard


def test_a_job_advances_under_its_heading_up_to_its_total(heard):
    progress.heading("first: ")
    progress.report("rows", total=2)
    for _ in range(3):
        progress.advance()
    assert heard == [("first: rows", done, 2) for done in range(3)]


def test_an_inner_job_is_not_heard_outside_even_if_it_fails(heard):
    with suppress(ZeroDivisionError), progress.listening(None):
        progress.report("inner")
        raise ZeroDivisionError
    progress.report("outer")
    assert heard == [("outer", 0, 0)]


def test_another_thread_is_not_heard(heard):
    thread = Thread(target=progress.report, args=["elsewhere"])
    thread.start()
    thread.join()
    assert heard == []


def test_verify_reports_before_each_circuit_to_its_own_listener(heard):
    own, circuits = [], {"a": qn.Circuit(1), "b": qn.Circuit(1)}
    qn.verify(lambda circuit: [1, 0], circuits, progress=lambda *report: own.append(report))
    assert (own, heard) == ([("a", 0, 2), ("b", 1, 2)], [])
