"""A cluster in time: an API server, the components that watch it, and the actions of people."""
