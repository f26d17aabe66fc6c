"""Cures as the reports give them."""

from extender.model.words import some
from extender.planning.cures import Cure
from extender.reports.shapes import Shape


class Remedy(Shape):
    text: str
    commands: list[str]
    complete: bool  # Otherwise something is still not ok after it.

    @classmethod
    def of(cls, cure: Cure, *, names_what_it_cures: bool = True) -> "Remedy":
        first, *others = (each.text for each in cure.remedies)
        text = ", and ".join([first, *(each[0].lower() + each[1:] for each in others)]) + "."
        if names_what_it_cures and not cure.is_complete:
            text += f" This cures only {some(name for _, name in cure.cures)}."
        return cls(text, [each.command for each in cure.remedies if each.command], cure.is_complete)

    def __str__(self) -> str:
        return f"{self.text} Run: {' && '.join(self.commands)}" if self.commands else self.text
