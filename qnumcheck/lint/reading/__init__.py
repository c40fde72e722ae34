"""From source text to terms, following imports between the files of a project."""
