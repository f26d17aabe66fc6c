"""Answers for people: explain, violations, simulate, what-if and the plan for repair."""
