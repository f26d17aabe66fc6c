"""Draws the life cycle's table for the docs: `python -m tests.soak.diagram` rewrites the drawing."""

import re

from extender.lifecycle.transitions import ALLOWED, MoveCause
from tests.harness.tools import ROOT

PAGE = ROOT / "docs/architecture.md"


def diagram():
    """Every state ends when its pod is bound or deleted, so those arrows are left out."""
    causes = {}
    for source, cause, target in dict.fromkeys(ALLOWED.values()):
        if cause is not MoveCause.CLOSED:
            causes.setdefault((source, target), []).append(cause)
    arrows = [f"    {source} --> {target}: {', '.join(why)}" for (source, target), why in causes.items()]
    return "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])


if __name__ == "__main__":
    PAGE.write_text(re.sub("```mermaid.*?```", diagram(), PAGE.read_text(), flags=re.DOTALL))
