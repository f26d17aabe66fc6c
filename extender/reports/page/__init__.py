"""What only the page reads."""
