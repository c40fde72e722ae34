"""The questions that rules ask about a term: its shape, tags, precision, guards, derivatives."""
