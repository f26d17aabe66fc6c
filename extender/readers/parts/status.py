"""Reads the Status that the API server answers a failed request with."""

from extender.model.errors import ApiError
from extender.readers.parts.decoding import Wire, decode_or


class _Cause(Wire):
    reason: str = ""


class _Details(Wire):
    causes: list[_Cause] | None = None


class _Status(Wire):
    code: int = 0
    message: str = ""
    details: _Details | None = None


def read_status(data: bytes, code: int = 0, reason: str = "", retry_after: float = 0) -> ApiError:
    status = decode_or(_Status(), data, _Status)
    causes = tuple(cause.reason for cause in (status.details and status.details.causes) or ())
    message = status.message or reason or "no reason given"
    return ApiError(code or status.code, message, retry_after=retry_after, causes=causes)
