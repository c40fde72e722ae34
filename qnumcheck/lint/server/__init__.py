"""The linter as a language server. It needs pygls, which the extra ``server`` brings."""
