"""How a long job tells of its progress. The job reports, and whoever started it listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

#: Told of a long job as ``(label, done, total)``. A total of 0 is not known.
Progress = Callable[[str, int, int], None]


@dataclass
class _Job:
    listener: Progress
    heading: str = ""
    label: str = ""
    done: int = 0
    total: int = 0


_JOB: ContextVar[_Job | None] = ContextVar("qnumcheck progress", default=None)


@contextmanager
def listening(listener: Progress | None) -> Iterator[None]:
    """Pass what this thread reports within a ``with`` block to a listener, or to nobody."""
    token = _JOB.set(None if listener is None else _Job(listener))
    try:
        yield
    finally:
        _JOB.reset(token)


def heading(text: str) -> None:
    """Put some words before every label from now on."""
    if job := _JOB.get():
        job.heading = text


def report(label: str, done: int = 0, total: int = 0) -> None:
    if job := _JOB.get():
        job.label, job.done, job.total = job.heading + label, done, total
        job.listener(job.label, done, total)


def advance() -> None:
    """Count one more part of what was last reported as done."""
    if (job := _JOB.get()) and job.done < job.total:
        job.done += 1
        job.listener(job.label, job.done, job.total)
