"""A TCP relay on loopback whose link a test can cut."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, port, watch=len):
        """`watch` is shown what clients send."""
        self._watch = watch
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open, self._is_cut = set(), False
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._open.add(self._listener)
        self._drop_all()
        self._listener.close()

    @contextmanager
    def cut(self):
        self._is_cut = True
        self._drop_all()
        try:
            yield
        finally:
            self._is_cut = False

    def _drop_all(self):
        for end in list(self._open):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._listener.accept()[0],), daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            self._open |= {near, far}
            if not self._is_cut:
                (back := threading.Thread(target=self._copy, args=(far, near), daemon=True)).start()
                self._copy(near, far, self._watch)
                back.join()
            self._open -= {near, far}

    @staticmethod
    def _copy(source, sink, watch=len):
        with suppress(OSError):
            while data := source.recv(65536):
                watch(data)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
