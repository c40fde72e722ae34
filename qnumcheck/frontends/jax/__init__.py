"""The front end for JAX, which traces the function."""
