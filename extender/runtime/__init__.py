"""The server's lock and threads: they run the life cycle, the page's reports and the background work."""
