"""Times as the API writes them, a form in which they also compare as text."""

from datetime import UTC, datetime, timedelta


def timestamp(seconds_from_now: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds_from_now)).strftime("%Y-%m-%dT%H:%M:%SZ")
