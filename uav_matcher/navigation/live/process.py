"""The matcher in a process of its own, where it can neither hold the interpreter's lock against
the camera's frames nor take the node down with it."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from uav_matcher.config import Settings
from uav_matcher.errors import InputError
from uav_matcher.localize.localizer import Localizer
from uav_matcher.navigation.matching import Match, SearchRequest, match
from uav_matcher.records import Frame, Reason, Refusal

# For one frame; for a start, in which TensorRT may build its engines; and for a kill.
_HUNG_S, _START_S, _KILL_S = 120.0, 600.0, 5.0
# Following the frames comes first.
_NICENESS = 5


class MatcherProcess:
    """One thread calls `match`; any may call `stop`. A process that dies or hangs is replaced."""

    def __init__(self, map_path: Path, settings: Settings) -> None:
        self._arguments = map_path.absolute(), settings
        self._stopped = False
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def match(self, frame: Frame, search: SearchRequest) -> Match:
        try:
            if self._ended and not self._stopped:
                self._start()
            return self._ask((frame, search), _HUNG_S)
        except (_NoAnswerError, OSError) as error:
            return _failed(f"the matcher {error}")
        except InputError as error:
            return _failed(f"the matcher does not start: {error}")

    def stop(self) -> None:
        self._stopped = True
        self._end()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair()
        # Its own session keeps Ctrl-C from it, and it imports from where this process does.
        script = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as it; it.serve()"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", script, *sys.path],
                stdin=theirs.fileno(),
                start_new_session=True,
            )
        self._connection, self._ended = Connection(os.dup(self._socket.fileno())), False
        try:
            answer = self._ask(self._arguments, _START_S)
        except _NoAnswerError as error:
            answer = InputError(f"the matcher {error}")
        if isinstance(answer, InputError):
            self._end()
            raise answer
        self.provider: str = answer

    def _ask(self, question: object, deadline_s: float) -> Any:
        """The deadline covers sending and receiving: a frame is larger than the socket's buffer."""
        watchdog, start_s = threading.Timer(deadline_s, self._hang_up), time.monotonic()
        watchdog.daemon = True
        watchdog.start()
        try:
            self._connection.send(question)
            return self._connection.recv()
        except (EOFError, OSError):
            hung = time.monotonic() - start_s >= deadline_s
            self._end()
            died = f"died with status {self._process.returncode}"
            raise _NoAnswerError(f"gave no answer in {deadline_s:g} s" if hung else died) from None
        finally:
            watchdog.cancel()

    def _hang_up(self) -> None:
        """Wakes a blocked send or receive, whatever state the child is in."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _end(self) -> None:
        self._ended = True
        self._process.kill()
        self._hang_up()
        self._socket.close()
        # A process that is stuck in a driver outlasts even a kill.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_KILL_S)


class _NoAnswerError(Exception):
    """The text says why, to follow "the matcher"."""


def _failed(cause: str) -> Match:
    return Match(Refusal(Reason.FAILED, cause))


def serve() -> None:
    """Until the other end closes, so that it never outlives the node."""
    os.nice(_NICENESS)
    connection = Connection(sys.stdin.fileno())
    with suppress(EOFError, ConnectionError):
        try:
            localizer = Localizer(*connection.recv())
        except InputError as error:
            connection.send(error)
            return
        connection.send(localizer.provider)
        while True:
            frame, search = connection.recv()
            try:
                outcome = match(localizer, frame, search)
            # In flight, one frame must never end the matcher.
            except Exception as error:
                outcome = _failed(f"matching failed: {error!r}")
            connection.send(outcome)
