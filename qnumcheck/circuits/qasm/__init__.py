"""Reading and writing OpenQASM."""
