"""Turns the JSON and YAML of API objects into the model's objects."""
