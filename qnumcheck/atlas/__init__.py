"""Which operations are stable in which arithmetic."""
