"""The lint rules, one to a file."""
