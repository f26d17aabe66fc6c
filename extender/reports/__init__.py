"""Answers for people: explain, violations and simulate."""
