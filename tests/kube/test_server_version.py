"""An answer with no version must not pass the check of version skew."""

from types import SimpleNamespace

import pytest

from extender.kube.api import Api
from extender.model.errors import ApiError
from tests.harness.in_process import READER


def answering(body):
    answer = SimpleNamespace(data=body)
    return Api(SimpleNamespace(request=lambda *args, **options: answer, post=None, stream=None), READER)


def test_the_version_is_read():
    assert answering(b'{"gitVersion": "v1.34.3"}').server_version() == "v1.34.3"


@pytest.mark.parametrize("body", [b"{}", b"[]", b'{"gitVersion": null}', b"<html>"])
def test_an_answer_with_no_version_is_an_error(body):
    with pytest.raises(ApiError, match="cannot be read"):
        answering(body).server_version()
