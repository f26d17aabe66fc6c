"""The other kinds of object."""
