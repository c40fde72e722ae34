"""`"bfloat16"`, `"tensorfloat32"`, `"high"`, `"medium"` and `allow_tf32` all trade the digits of a
matrix product for speed. The error grows with every gate. A setting is flagged only if it reaches a
product of gates or states somewhere in the project.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.products import quantum_product_library, runs_unread_code
from qnumcheck.lint.analysis.switches import (
    SwitchSetting,
    enclosing_precision,
    is_lowered,
    switch,
)
from qnumcheck.lint.fixes.edits import rewrite
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term


def check(term: Term) -> Iterator[Hit]:
    if term.op in PRODUCTS:
        asked = term.option("precision")
        if asked and is_lowered(asked) and quantum_product_library(term):
            yield Hit(term, rewrite(asked, '"highest"'))
    elif (setting := switch(term)) and setting.value and setting.is_lowered:
        full = {"True": "False", "tf32": '"ieee"'}.get(setting.value.text, '"highest"')
        if _reaches_products(term, setting):
            yield Hit(term, rewrite(setting.value, full))


def _reaches_products(term: Term, setting: SwitchSetting) -> bool:
    anywhere = term.scope.module.project.has_quantum_products(setting.library)
    if setting.means != "context":
        return anywhere
    inside = [other for other in term.scope.host.terms if enclosing_precision(other) is term]
    products = [other for other in inside if quantum_product_library(other)]
    is_direct = any(not product.option("precision") for product in products)
    return is_direct or (anywhere and any(map(runs_unread_code, inside)))


RULE = Rule(
    hazard=HAZARDS["matmul-precision-lowered"],
    reason=__doc__,
    check=check,
    on=(*PRODUCTS, "call", "stored", "assign"),
    fix="unsafe",
    bad='rho = jnp.matmul(gate, rho, precision="tensorfloat32")',
    good='rho = jnp.matmul(gate, rho, precision="highest")',
    witness=Witness(
        note="100 turns of RY(0.3). float16 has the 11 bits of TF32, and models it.",
        setup="""
            def turned(operand_dtype):
                c, s = np.cos(0.15), np.sin(0.15)
                gate, psi = np.float32([[c, -s], [s, c]]), np.float32([1, 0])
                for _ in range(100):
                    psi = np.float32(operand_dtype(gate)) @ np.float32(operand_dtype(psi))
                return psi[0]
        """,
        risky="turned(np.float16)",
        better="turned(np.float32)",
        exact="mp.cos(15)",
    ),
)
