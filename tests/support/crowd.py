"""Cold processes, which start in milliseconds: they fork from a server, and do without torch."""

import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy

import ds_jit

SOURCE = """
#include <ds_jit/kernel.h>
DS_JIT_KERNEL add(int64_t i, float* x) { x[i] += N + 1; }"""

_context = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
_context.set_forkserver_preload(
    [
        "numpy",
        "pytest",
        *(f"ds_jit._{name}" for name in ("installation", "program.includes", "kernel")),
    ]
)


@dataclass
class Result:
    compiled: int
    warnings: list
    seconds: float


class Rounds:
    """Gives a Worker the same kernels again and again, until `stop` is set."""

    def __init__(self, numbers):
        self.numbers, self.began, self.stop = numbers, _context.Event(), _context.Event()

    def __iter__(self):
        while not self.stop.is_set():
            yield from self.numbers
            self.began.set()


def use_kernel(number):
    x = numpy.ones(100, "f4")
    ds_jit.Program(SOURCE, defines={"N": number}).kernel("add")[100](x)
    assert (x == 2 + number).all()  # Even kernel 0 changes x.


def become(user):
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    os.umask(0o077)


def _work(numbers, prepare, environment, start, pipe):
    sys.modules.setdefault("torch", None)
    os.environ.clear()
    os.environ.update(
        {name: str(value) for name, value in environment.items() if value is not None}
    )
    with tempfile.TemporaryFile("w+") as errors:
        os.dup2(errors.fileno(), sys.stderr.fileno())
        try:
            if start:
                start.wait()
            for function, *arguments in prepare:
                function(*arguments)
            began = time.monotonic()
            for number in numbers:
                use_kernel(number)
            errors.seek(0)
            outcome = Result(ds_jit.stats()["compiled"], list(errors), time.monotonic() - began)
        except Exception as error:
            outcome = error
    pipe.send(outcome)


class Worker:
    """Runs kernels and checks them. `prepare` holds each (function, *arguments) to call first."""

    def __init__(self, numbers=range(3), prepare=(), env=None, start=None):
        self._pipe, theirs = _context.Pipe(duplex=False)
        arguments = (numbers, prepare, {**os.environ, **(env or {})}, start, theirs)
        self.process = _context.Process(target=_work, args=arguments, daemon=True)
        self.process.start()
        theirs.close()

    def result(self):
        assert self._pipe.poll(600), "the worker hangs"
        outcome = self._pipe.recv()
        self.process.join()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def expect(self, compiled, warnings=0):
        result = self.result()
        assert (result.compiled, len(result.warnings)) == (compiled, warnings), result
        return result


def all_at_once(count, **options):
    start = _context.Barrier(count)
    workers = [Worker(start=start, **options) for _ in range(count)]
    return [worker.result() for worker in workers]


def snapshot(folder):
    """Differs once anything in the folder has been written, created or removed."""
    return {path: path.stat().st_mtime_ns for path in [folder, *Path(folder).rglob("*")]}
