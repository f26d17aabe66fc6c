"""A step that raises must be heard of."""

from extender.lifecycle.effects import Log
from extender.lifecycle.procedures import Procedures


def test_the_failure_of_a_step_that_answers_no_call_is_logged():
    failure = ValueError("injected")

    def failing():
        raise failure
        yield

    effects = []
    Procedures(effects.append).start(failing())
    (log,) = effects
    assert isinstance(log, Log)
    assert (log.level, log.message, log.error) == ("error", "A step failed", failure)
