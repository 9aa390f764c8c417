"""Messages to and from the fuzzer, framed as fuzz/process/process.h says."""

import json
import socket
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]
Reply = tuple[Message, Sequence[bytearray]]

_TYPE = b"m"
_LENGTH_BYTES = 7


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection

    def send(self, content: bytes | bytearray) -> None:
        self._socket.sendall(_TYPE + len(content).to_bytes(_LENGTH_BYTES, "little"))
        self._socket.sendall(content)

    def send_json(self, message: Message, buffers: Sequence[bytearray] = ()) -> None:
        text = json.dumps({**message, "buffers": len(buffers)}, ensure_ascii=False)
        self.send(text.encode(errors="replace"))
        for buffer in buffers:
            self.send(buffer)

    def receive_json(self) -> tuple[Message, list[bytearray]]:
        """Raises EOFError once the fuzzer is gone."""
        message = json.loads(self._receive())
        return message, [self._receive() for _ in range(message["buffers"])]

    def _receive(self) -> bytearray:
        header = self._read(len(_TYPE) + _LENGTH_BYTES)
        return self._read(int.from_bytes(header[len(_TYPE) :], "little"))

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            count = self._socket.recv_into(rest)
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return data
