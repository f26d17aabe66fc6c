"""A scenario, its plays, and the verdict that their logs give."""
