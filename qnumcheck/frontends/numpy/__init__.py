"""The front end for NumPy, SciPy, ``math`` and autograd, which records the function as it runs."""
