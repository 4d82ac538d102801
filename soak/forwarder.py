"""A stretch of network between one runner and PostgreSQL, which can be stalled or cut."""

import socket
import threading
from contextlib import suppress

SOCKET_NAME = ".s.PGSQL.5432"


class Forwarder:
    """Listens on a Unix socket in `folder`, and passes everything on to the one in `server_folder`."""

    def __init__(self, folder: str, server_folder: str) -> None:
        self._target = f"{server_folder}/{SOCKET_NAME}"
        self._flowing = threading.Event()
        self._flowing.set()
        self._open: set[socket.socket] = set()
        self._listener = socket.create_server(f"{folder}/{SOCKET_NAME}", family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    def stall(self) -> None:
        """Nothing gets through, and neither side is told."""
        self._flowing.clear()

    def resume(self) -> None:
        """What was held up is delivered, even if its sender has given up."""
        self._flowing.set()

    def cut(self) -> None:
        """End the connections that are open."""
        for end in list(self._open):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self.resume()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self._target)
            self._open |= {client, server}
            replies = threading.Thread(target=self._pump, args=(server, client), daemon=True)
            replies.start()
            self._pump(client, server)
            replies.join()
            self._open -= {client, server}

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
