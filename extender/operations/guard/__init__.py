"""The webhook on evictions, which has the mover decide for every tool that drains."""
