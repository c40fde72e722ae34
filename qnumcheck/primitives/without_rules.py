"""Primitives that need no exact rule, or have none."""

from qnumcheck.primitives.spec import Primitive, Trait

_ROWS = {
    "bitcast_convert_type iota nextafter random_gamma random_poisson rng_uniform": Primitive(
        traits=Trait.NATIVE
    ),
    "broadcast_to debug_callback debug_print": Primitive(traits=Trait.REPACKS),
    "cond while": Primitive(traits=Trait.JUMPS),
    "call_exported ffi_call io_callback pallas_call pure_callback": Primitive(
        traits=Trait.FOREIGN, unmodelled="foreign code"
    ),
    "spsolve": Primitive(unmodelled="solver"),
    """bcoo_dot_general bcoo_dot_general_sampled bcoo_spdot_general bcsr_dot_general coo_matmat
    csr_matmat ragged_dot_general scaled_dot scaled_matmul""": Primitive(
        unmodelled="special product"
    ),
    "igamma_grad_a": Primitive(unmodelled="function with no error bound"),
}
PRIMITIVES = {name: row for names, row in _ROWS.items() for name in names.split()}
