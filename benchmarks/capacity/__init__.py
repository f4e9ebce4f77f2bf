"""How many runs the production stack drives at once, and how many it gets through."""
