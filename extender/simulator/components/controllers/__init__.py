"""Each controller is a function from what it sees to what it would write."""
