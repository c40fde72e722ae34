"""Results of checks as terminal tables, JSON and HTML."""
