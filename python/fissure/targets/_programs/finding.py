"""What is wrong with a call, as the fuzzer takes it."""

from fissure.targets._channel import Message


class Wrong(Exception):
    """`holds` is Python that is true of a right result."""

    def __init__(self, kind: str, message: str, holds: str) -> None:
        super().__init__(message)
        self.reply: Message = {
            "failure": {"kind": kind, "message": message},
            "assertion": f"assert {holds}, {message!r}",
        }
