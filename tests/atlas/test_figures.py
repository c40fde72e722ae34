"""The atlas against figures that were measured without it, and against closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.atlas import circuits
from qnumcheck.atlas.cases import Complement, Repeated
from qnumcheck.atlas.columns import Column
from qnumcheck.atlas.rows import rows
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.table import GATES
from qnumcheck.setups import BFLOAT16, DOUBLE, SINGLE, TPU_DEFAULT, TPU_HIGHEST


def cell(atlas, key, setup):
    return atlas.cells[key, Column("jax", setup)]


@pytest.mark.parametrize(("dtype", "angle"), [("complex64", 3.4e-4), ("complex128", 1.5e-8)])
def test_one_minus_z_vanishes_below_the_known_angle(atlas, dtype, angle):
    assert atlas.zero_below[dtype] == pytest.approx(angle, rel=0.03)


def test_a_result_of_zero_has_no_digit_and_the_probability_has_them_all(atlas):
    tiny = cell(atlas, "complement-tiny", SINGLE)
    assert {sample.error for sample in tiny.samples} == {1.0}
    assert tiny.digits == 0
    assert tiny.rewritten_digits > 6


def test_the_exact_complement_is_the_closed_form_at_the_smallest_angle():
    case = Complement("", circuits.lone_rx(1e-12), Quantity("expectation"))
    assert float(case.exact()) == pytest.approx(2 * math.sin(0.5e-12) ** 2, rel=1e-15, abs=0)


def test_ten_thousand_rx_are_off_by_the_known_amount(quick_rows, measure_here):
    case = Repeated("", circuits.repeated_rx(0.3, 10_000))
    row = replace(quick_rows["repeated-1000"], cases=(case,))
    (measured,) = measure_here([row], [Column("jax", SINGLE)]).cells.values()
    assert 3e-5 < measured.worst.error < 1.5e-4
    assert measured.worst.error < measured.worst.budget
    assert measured.unstable
    assert measured.rewritten_digits > 6


def test_pennylanes_entropy_has_three_digits_at_1e_4_and_none_at_1e_8(quick_rows, measure_here):
    pytest.importorskip("pennylane")
    chosen = [
        replace(row, cases=tuple(case for case in row.cases if case.x == p))
        for row, p in ((quick_rows["entropy-purer"], 1e-4), (quick_rows["entropy-purest"], 1e-8))
    ]
    purer, purest = measure_here(chosen, [Column("pennylane", SINGLE)]).cells.values()
    assert 2.5 < purer.digits < 4
    assert purest.digits < 0.5
    assert purest.rewritten_digits > 5


@pytest.mark.parametrize("p", [0.1, 1e-4, 1e-8])
def test_the_purification_holds_the_state_that_it_claims(p):
    circuit = circuits.purification(p, seed=1)
    spectrum = np.linalg.eigvalsh(np.asarray(qn.oracle.density_matrix(circuit, (0, 1))))
    assert spectrum == pytest.approx([p / 4] * 3 + [1 - 0.75 * p], abs=1e-15)


def test_the_full_rows_hold_every_gate_and_reach_the_stated_ranges():
    full = rows()
    names = {case.circuit.operations[-1].name for row in full[:6] for case in row.cases}
    assert names == set(GATES)

    def span(sweep):
        places = [case.x for row in full if row.sweep == sweep for case in row.cases]
        return min(places), max(places)

    assert span("angle") == (1e-12, 1e8)
    assert span("fresh") == span("repeated") == (1, 100_000)
    assert len({row.key for row in full}) == len(full)


@pytest.mark.parametrize(
    ("setup", "bits"),
    [(DOUBLE, 53), (SINGLE, 24), (TPU_HIGHEST, 24), (TPU_DEFAULT, 8), (BFLOAT16, 8)],
)
def test_a_few_gates_keep_about_the_digits_of_their_format(atlas, setup, bits):
    assert cell(atlas, "rotations", setup).digits == pytest.approx(bits * math.log10(2), abs=0.8)


def test_a_cure_is_the_least_change_that_is_stable(atlas):
    cures = {
        ("rotations", TPU_DEFAULT): 'set precision="highest"',
        ("angle-huge", SINGLE): "reduce the angle",
        ("angle-huge", TPU_DEFAULT): 'reduce the angle and set precision="highest"',
        ("complement-tiny", DOUBLE): "use 2·P(1)",
        ("entropy-purer", TPU_HIGHEST): "use complex128 on a CPU",
        ("fresh-1000", BFLOAT16): "use complex64",
    }
    assert {place: atlas.cure(cell(atlas, *place)).change for place in cures} == cures
    for each in atlas.cells.values():
        if each.unstable:
            assert atlas.cure(each).digits >= each.column.setup.stable_digits
