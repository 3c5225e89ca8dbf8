"""The matcher in a process of its own, where it can neither hold the interpreter's lock against
the camera's frames nor take the node down with it."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from uav_matcher.config import Settings
from uav_matcher.errors import InputError
from uav_matcher.localize.tracking.searches import Search
from uav_matcher.records import Fix, Frame, Reason, Refusal

_HUNG_S = 120.0
# Following the frames comes first.
_NICENESS = 5


class MatcherProcess:
    """One thread calls `match`; any may call `stop`. A process that dies is started again."""

    def __init__(self, map_path: Path, settings: Settings) -> None:
        self._arguments = map_path.absolute(), settings
        self._stopped = False
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def match(self, frame: Frame, search: Search) -> Fix | Refusal:
        try:
            if self._process.returncode is not None and not self._stopped:
                self._start()
            self._connection.send((frame, search))
            if self._connection.poll(_HUNG_S):
                return self._connection.recv()
            cause = f"gave no answer in {_HUNG_S:g} s"
        except (EOFError, OSError):
            cause = "died"
        except InputError as error:
            cause = f"does not start: {error}"
        self._end()
        return Refusal(Reason.FAILED, f"the matcher {cause}")

    def stop(self) -> None:
        self._stopped = True
        self._end()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        # Its own session keeps Ctrl-C from it, and it imports from where this process does.
        script = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as it; it.serve()"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", script, *sys.path],
                stdin=theirs.fileno(),
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._connection.send(self._arguments)
        try:
            answer = self._connection.recv()
        except EOFError:
            answer = InputError(f"the matcher ended with status {self._process.wait()}")
        if isinstance(answer, InputError):
            self._end()
            raise answer
        self.provider: str = answer

    def _end(self) -> None:
        self._process.kill()
        self._process.wait()


def serve() -> None:
    """Until the other end closes, so that it never outlives the node."""
    os.nice(_NICENESS)
    # Imported here, since the node itself has no need of ONNX Runtime.
    from uav_matcher.localize.agreement import Agreement
    from uav_matcher.localize.localizer import Localizer
    from uav_matcher.localize.tracking.tracker import match

    connection = Connection(sys.stdin.fileno())
    with suppress(EOFError, ConnectionError):
        try:
            localizer = Localizer(*connection.recv())
        except InputError as error:
            connection.send(error)
            return
        connection.send(localizer.provider)
        agreement = Agreement(localizer)
        while True:
            frame, search = connection.recv()
            try:
                outcome = match(agreement, frame, search)
            # In flight, one frame must never end the matcher.
            except Exception as error:
                outcome = Refusal(Reason.FAILED, f"matching failed: {error!r}")
            connection.send(outcome)
