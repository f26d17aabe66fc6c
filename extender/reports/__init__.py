"""The answers of the commands and the page, in the shape of their JSON."""
