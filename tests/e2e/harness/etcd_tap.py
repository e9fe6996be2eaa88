"""Stands between a server and etcd, to delay what it sends or to lose an answer."""

import socket
import threading
from contextlib import suppress

from .cluster import SUBNET, EtcdMember

WRITES_RECORDS = b'"request_txn"'


class Tap:
    """Starts at once. While `open` is clear it holds requests, and later delivers even those given up on."""

    def __init__(self, member: EtcdMember) -> None:
        self.url = f"http://{SUBNET}.254:2379"
        self.open = threading.Event()
        self.open.set()
        self.loses_next_answer = False
        self.answers: list[bytes] = []  # To the transactions that write records.
        self._upstream = (member.host.ip, 2379)
        self._writing: set[socket.socket] = set()
        listener = socket.create_server((f"{SUBNET}.254", 2379))
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        while True:
            client, _ = listener.accept()
            try:
                upstream = socket.create_connection(self._upstream)
            except OSError:
                client.close()
                continue
            for direction in (self._carry_requests, self._carry_answers):
                threading.Thread(target=direction, args=(client, upstream), daemon=True).start()

    def _carry_requests(self, client: socket.socket, upstream: socket.socket) -> None:
        with suppress(OSError):
            while chunk := client.recv(65536):
                if WRITES_RECORDS in chunk:
                    self._writing.add(client)
                self.open.wait()
                upstream.sendall(chunk)

    def _carry_answers(self, client: socket.socket, upstream: socket.socket) -> None:
        with suppress(OSError):
            while chunk := upstream.recv(65536):
                if client in self._writing:
                    self._writing.remove(client)
                    self.answers.append(chunk)
                    if self.loses_next_answer:
                        self.loses_next_answer = False
                        client.shutdown(socket.SHUT_RDWR)
                client.sendall(chunk)
