"""What can go wrong with input, and with a request to the API server."""

from collections.abc import Iterator
from contextlib import contextmanager

_MAX_MESSAGE = 400


class InputError(Exception):
    """Input that cannot be read. The message is one line and names the cause."""


def join(path: str, field: str) -> str:
    return f"{path}.{field}" if path and field and field[0] != "[" else path + field


def field_error(path: str, problem: str) -> InputError:
    """Bounded, because it may quote the input and ends up in a pod's condition."""
    message = f"{path}: {problem}" if path else problem
    return InputError(message if len(message) <= _MAX_MESSAGE else message[:_MAX_MESSAGE] + "...")


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Puts the file or the flag before whatever is wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    except OSError as error:
        raise InputError(f"{subject}: {error.strerror or error}") from None


class ApiError(Exception):
    """`status` is 0 when there was no answer. `causes` are the Status object's machine-readable reasons."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        sent: bool = True,
        retry_after: float = 0,
        causes: tuple[str, ...] = (),
    ) -> None:
        super().__init__(f"the API server answered {status}: {message}" if status else message)
        self.status = status
        self.sent = sent
        self.retry_after = retry_after
        self.causes = causes

    @property
    def certainly_not_applied(self) -> bool:
        return not self.sent or (400 <= self.status < 500 and self.status != 408)

    @property
    def is_worth_another_try(self) -> bool:
        """For a write to a pod: it got no answer, lost a race or was throttled, and was not turned down."""
        return self.status in (0, 404, 409, 429)

    @property
    def no_longer_pending(self) -> bool:
        """For a write to a pod: it is gone, replaced or bound."""
        return self.status in (404, 422)
