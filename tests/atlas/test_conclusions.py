from dataclasses import replace

from qnumcheck.atlas.columns import Column
from qnumcheck.atlas.conclusions import conclusions
from qnumcheck.setups import SINGLE


def headlines(atlas):
    return [conclusion.headline for conclusion in conclusions(atlas)]


def with_error(atlas, key, error):
    place = key, Column("jax", SINGLE)
    cell = atlas.cells[place]
    spoilt = replace(cell, samples=(replace(cell.worst, error=error),))
    return replace(atlas, cells={**atlas.cells, place: spoilt})


def test_conclusions_turn_with_the_data(atlas):
    assert "Every gate family is stable." in headlines(atlas)
    assert "Repeating a gate costs more than depth alone." in headlines(atlas)
    changed = with_error(with_error(atlas, "rotations", 0.01), "fresh-1000", 0.01)
    assert "Unstable gates: Rotations and phases." in headlines(changed)
    assert "Repeating a gate costs no more than depth alone." in headlines(changed)
    assert conclusions(changed)[0].detail.endswith("and 2.0 in complex64.")


def test_nothing_is_concluded_about_columns_that_were_not_measured(atlas):
    assert not [line for line in headlines(atlas) if "GPU" in line or "Half" in line]


def test_a_simulator_that_loses_digits_is_named(quick_rows, measure_here, simulator_file):
    name = simulator_file("def run(circuit, dtype): return state(circuit, dtype).round(3)")
    result = measure_here([quick_rows["rotations"]], [Column("jax", SINGLE), Column(name, SINGLE)])
    assert f"{name} can fall 2 or more digits behind JAX." in headlines(result)
