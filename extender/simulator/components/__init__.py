"""What runs in a cluster. Each component watches the API server and writes to it, and knows no other."""
