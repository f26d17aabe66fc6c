"""How a request to the API server failed."""

from extender.model.decoding import InputError, Wire, decode


class _Cause(Wire):
    reason: str = ""


class _Details(Wire):
    causes: list[_Cause] | None = None


class _Status(Wire):
    code: int = 0
    message: str = ""
    details: _Details | None = None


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

    @classmethod
    def from_status(cls, data: bytes, code: int = 0, reason: str = "", retry_after: float = 0) -> "ApiError":
        try:
            status = decode(data, _Status)
        except InputError:
            status = _Status()
        causes = tuple(each.reason for each in (status.details and status.details.causes) or ())
        message = status.message or reason or "no reason given"
        return cls(code or status.code, message, retry_after=retry_after, causes=causes)

    @property
    def certainly_not_applied(self) -> bool:
        return not self.sent or (400 <= self.status < 500 and self.status != 408)

    @property
    def no_longer_pending(self) -> bool:
        """For a write to a pod: it is gone, replaced or bound."""
        return self.status in (404, 422)
