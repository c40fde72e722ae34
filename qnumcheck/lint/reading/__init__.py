"""From source text to terms: the screen on ``ast``, then libcst for what the screen lets pass."""
