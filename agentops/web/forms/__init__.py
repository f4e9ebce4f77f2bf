"""Forms read what was typed and keep it for another try. The rules that it must meet live in `runs`."""
