"""What every checker shares. It uses only the standard library, so the linter can share it too."""
