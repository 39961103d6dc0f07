"""Native code in child processes, where a crash harms one call and a timeout can kill it.

Run as a module, this is the child: it builds one object, then applies each pickled function that it is sent to it.
"""

import asyncio
import ctypes
import importlib
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Concatenate, Generic, ParamSpec, TypeVar

from app.adapters.scratch import disk_errors
from app.errors import DependencyDownError, JobError, TransientError, UserError

S = TypeVar("S")
T = TypeVar("T")
P = ParamSpec("P")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
# Otherwise glibc maps and unmaps each layer's buffers, and the page faults cost a tenth of the time.
_KEEP_BUFFERS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
IDLE_PRIORITY = 19  # It then runs only on what no other process wants.


@dataclass(kw_only=True)
class Meter:
    compute_s: float = 0.0


class _Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.used_at = time.monotonic()

    async def ask(self, request: object) -> Any:
        stdin, stdout = self.process.stdin, self.process.stdout
        assert stdin is not None and stdout is not None
        data = pickle.dumps(request)
        try:
            stdin.write(len(data).to_bytes(8) + data)
            await stdin.drain()
            return pickle.loads(await stdout.readexactly(int.from_bytes(await stdout.readexactly(8))))
        except (asyncio.IncompleteReadError, ConnectionError):
            code = await self.process.wait()
            raise TransientError("worker_crashed", f"The process that worked on it died with status {code}.") from None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()

    async def end(self) -> None:
        self.kill()
        await self.process.communicate()


class NativePool(Generic[S]):
    """Up to `size` children, each holding what `build` returns. A dead child is replaced when next needed.

    One that has had no call for `idle_s` is ended.
    """

    def __init__(
        self, build: Callable[[], S], size: int, timeout_s: float, *, niceness: int = 5, idle_s: float = 0
    ) -> None:
        self.size = size
        self._build = build
        self._timeout_s = timeout_s
        self._niceness = niceness
        self._free = asyncio.Semaphore(size)
        self._idle: list[_Child] = []
        self._idle_s = idle_s
        self._resting: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def started(self, count: int | None = None) -> AsyncIterator["NativePool[S]"]:
        """Loads `count` children, or all, first, so that a worker which cannot work never joins its group."""
        try:
            for child in await asyncio.gather(*(self._spawn() for _ in range(count or self.size))):
                self._keep(child)
        except DependencyDownError as error:
            raise UserError(error.detail) from error
        async with aclosing(self):
            yield self

    async def aclose(self) -> None:
        if self._resting:
            self._resting.cancel()
        while self._idle:
            await self._idle.pop().end()

    def _keep(self, child: _Child) -> None:
        child.used_at = time.monotonic()
        self._idle.append(child)
        if self._idle_s and (self._resting is None or self._resting.done()):
            self._resting = asyncio.create_task(self._rest())

    async def _rest(self) -> None:
        while self._idle:
            left_s = self._idle[0].used_at + self._idle_s - time.monotonic()
            if left_s > 0:
                await asyncio.sleep(left_s)
            else:
                await self._idle.pop(0).end()

    async def _spawn(self) -> _Child:
        pipe = asyncio.subprocess.PIPE
        command = (sys.executable, "-P", "-m", __name__, str(self._niceness))
        child = _Child(
            await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, env=os.environ | _ONE_THREAD | _KEEP_BUFFERS
            )
        )
        try:
            if error := await child.ask(self._build):
                raise error
        except BaseException as error:
            child.kill()
            if isinstance(error, JobError):
                raise DependencyDownError("model", f"A model or decoder would not load. {error.detail}") from error
            raise
        return child

    async def run(self, meter: Meter, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For a function that needs nothing built."""
        return await self.call(meter, _without_built, partial(function, *args, **kwargs))

    async def call(
        self, meter: Meter, function: Callable[Concatenate[S, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`function(built, ...)` in a child. The time is added to `meter`, whatever the outcome."""
        async with self._free:
            self._idle = [child for child in self._idle if child.process.returncode is None]
            child = self._idle.pop() if self._idle else await self._spawn()
            started = time.monotonic()
            try:
                async with asyncio.timeout(self._timeout_s):
                    error, result = await child.ask((function, args, kwargs))
            except BaseException as interruption:
                child.kill()
                if isinstance(interruption, TimeoutError):
                    raise TransientError("timeout", f"It was stopped after {self._timeout_s:g} s of work.") from None
                raise
            finally:
                meter.compute_s += time.monotonic() - started
            self._keep(child)
        if error:
            raise error
        return result  # type: ignore[no-any-return]


def _without_built(_: object, function: Callable[[], T]) -> T:
    return function()


def importing(module: str) -> Callable[[], object]:
    """What a pool builds if it only runs functions, so that the first need not wait for their libraries."""
    return partial(importlib.import_module, module)


DECODING = importing("app.media.decode")


def _give_back_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it, or needs it.
        trim(0)


def _portable(error: Exception) -> JobError:
    if isinstance(error, UserError):
        return TransientError("model", str(error))
    return error if isinstance(error, JobError) else TransientError("unexpected_error", f"{error!r:.500}")


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    def receive() -> Any:
        size = int.from_bytes(requests.read(8))
        if not size:
            os._exit(0)
        return pickle.loads(requests.read(size))

    def answer(value: object) -> None:
        data = pickle.dumps(value)
        answers.write(len(data).to_bytes(8) + data)
        answers.flush()

    try:
        built = receive()()
    except Exception as error:
        return answer(_portable(error))
    _give_back_memory()  # Quantising a model leaves twice its size behind.
    answer(None)
    while True:
        function, args, kwargs = receive()
        try:
            with disk_errors():
                result = function(built, *args, **kwargs)
            answer((None, result))
        except Exception as error:
            answer((_portable(error), None))


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):  # The parent decides when draining is over.
        signal.signal(number, signal.SIG_IGN)
    os.nice(int(sys.argv[1]))  # Heartbeats and searches come before model work.
    if int(sys.argv[1]) == IDLE_PRIORITY and hasattr(os, "SCHED_IDLE"):
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    threading.Thread(target=_exit_when_orphaned, args=(os.getppid(),), daemon=True).start()
    _answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the answers.
    _serve(sys.stdin.buffer, _answers)
