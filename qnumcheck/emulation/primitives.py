"""The JAX primitives that emulation leaves as they are, by name."""

_UNMODELLED_BY_KIND = {
    "convolution": "conv_general_dilated",
    "Fourier transform": "fft",
    "factorisation": """cholesky cholesky_update eig eigh geqp3 geqrf hessenberg lu qr schur svd
        tridiagonal""",
    "solver": "spsolve triangular_solve tridiagonal_solve",
    "special product": """bcoo_dot_general bcoo_dot_general_sampled bcoo_spdot_general
        bcsr_dot_general coo_matmat csr_matmat householder_product ormqr ragged_dot_general
        scaled_dot scaled_matmul symmetric_product""",
    "function with no error bound": """acospi asinpi atan2pi atanpi bessel_i0e bessel_i1e cospi
        cumlogsumexp digamma exp2m1 igamma igamma_grad_a igammac lgamma log2 log2p1 polygamma pow
        regularized_incomplete_beta sinpi tanpi zeta""",
    "foreign code": "call_exported ffi_call io_callback pallas_call pure_callback",
}

# A device may compute these differently, and no model says how. Each maps to its kind.
UNMODELLED = {name: kind for kind, names in _UNMODELLED_BY_KIND.items() for name in names.split()}

_DATA_MOVEMENT = """broadcast_in_dim broadcast_to complex concatenate convert_element_type copy
    debug_callback debug_print device_put dynamic_slice dynamic_update_slice empty empty2 gather
    imag name optimization_barrier pad pvary real reshape reshard rev scatter select_n
    sharding_constraint slice split squeeze stack stage stop_gradient tile transpose unstack"""

# These do no arithmetic. With x64 on, Python's and NumPy's numbers pass through them as float64
# on their way to float32, which is no reason to refuse a program.
DATA_MOVEMENT = frozenset(_DATA_MOVEMENT.split())
