"""The front end for torch, which records the operations that reach its dispatcher.

A watched torch avoids some fused kernels, so the value that is judged comes from a plain call.

To add an operation, go by its name in ``torch.ops.aten``. One that only moves entries is a word in
``moves.py``. Any other gets a function of other torch operations in ``decompositions.py``, or one
of ``jax.numpy`` in ``twins/``. A test fails until it has a case in ``test_torch_twins.py``.
"""
