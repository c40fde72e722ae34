"""What kind of number a term holds, in which precision, and in which library's arrays."""

from collections.abc import Iterable, Sequence

from qnumcheck.core.formats import FLOAT16, FLOAT32, FLOAT64, Format
from qnumcheck.lint.analysis.algebra import REARRANGING, squared_modulus
from qnumcheck.lint.analysis.helpers import results
from qnumcheck.lint.analysis.naming import Tag, tags_of_name
from qnumcheck.lint.reading.operations import (
    ARRAY_LIBRARIES,
    CLAMPS,
    CLOSENESS,
    COMPARISONS,
    CONSTRUCTORS,
    COPIES,
    DTYPES,
    ELEMENTARY,
    PRODUCTS,
    NumberType,
)
from qnumcheck.lint.terms import Term, fact

_COUNTS = ("range", "shape", "size", "ndim", "comb", "count", "count_nonzero", "numel")
_COMPLEX_CALLS = (".fft", ".ifft", "numpy.roots", "random_unitary", "unitary_group.rvs")


def is_half(number_format: Format | None) -> bool:
    """Tell whether a format is known to be narrower than float32."""
    return number_format is not None and number_format.width < FLOAT32.width


_KEEPING = REARRANGING | {"stored", "carried", "cast", *COPIES}
_REAL_RESULT = frozenset({"abs", "real", "imag", "angle", "norm", "eigvalsh", "svdvals", "arctan2"})
_ARITHMETIC = frozenset(
    {"add", "sub", "mul", "div", "pow", "neg", "square", "conj", "adjoint", "sum", "mean", "prod"}
    | {"trace", "det", "inv", "expm", "sqrtm", "outer", "kron", "vdot", "inner", "matrix_power"}
    | {"sequence", "stack", "either", "amax", "amin", "cumsum", *PRODUCTS, *ELEMENTARY, *CLAMPS}
)
_WHOLE = frozenset(
    {"add", "sub", "mul", "neg", "square", "abs", "sum", "prod", "maximum", "minimum", "mod"}
    | {"sequence", "either", "amax", "amin", "trace"}
)


def named_dtype(term: Term) -> NumberType | None:
    """Return the dtype that ``np.float32``, ``"float32"`` or ``np.dtype(...)`` stands for."""
    if term.op == "call" and term.text == "dtype" and term.args:
        return named_dtype(term.args[0])
    if term.op == "attribute" and term.text == "dtype":
        return dtype(term.args[0])
    name = term.text.rpartition(".")[2].lstrip("<>=|")
    if term.op not in ("global", "literal", "attribute") or name not in DTYPES:
        return None
    # torch.float and the method float() mean single; everywhere else the word means the default.
    is_single = name == "float" and (term.library == "torch" or term.op == "attribute")
    if name == "cfloat" and term.library == "numpy":
        return DTYPES["complex128"]
    return DTYPES["float32" if is_single else name]


def asked_dtype(term: Term) -> NumberType | None:
    """Return the dtype that a call asks for."""
    asked = term.option("dtype", "new_dtype")
    return named_dtype(asked) if asked else None


@fact
def dtype(term: Term) -> NumberType | None:
    """Return a dtype that was spelt out for this value, and that nothing has changed since."""
    if term.op == "unpackbits":
        return DTYPES["uint8"]
    if term.option("dtype"):
        return asked_dtype(term)
    if returned := set(map(dtype, results(term))):
        return returned.pop() if len(returned) == 1 else None
    if term.op in _KEEPING or term.op in ("abs", "neg", "square"):
        return dtype(term.args[0])
    if term.op in ("add", "sub", "mul", "and", "or", "xor", "shift", "mod", "floor_divide"):
        # A Python integer does not widen an array.
        kinds = {dtype(arg) for arg in term.args if type(arg.number) is not int}
        return kinds.pop() if len(kinds) == 1 else None
    return None


def _values(term: Term) -> Sequence[Term]:
    """Return the operands whose numbers flow into a result."""
    if term.op == "where":
        return term.args[1:]
    if term.op == "einsum":
        return [arg for arg in term.args if not _is_subscripts(term, arg)]
    return term.args[:1] if term.op in _KEEPING else term.args


def _is_subscripts(einsum: Term, arg: Term) -> bool:
    return arg is einsum.args[0] and arg.op in ("literal", "other")


@fact
def is_complex(term: Term) -> bool:
    """Tell whether a value is known to be complex."""
    if term.number is not None:
        return isinstance(term.number, complex)
    if (annotation := term.option("annotation")) and annotation.text == "builtins.complex":
        return True
    if asked := asked_dtype(term):
        return asked.kind == "complex"
    if returned := results(term):
        return all(map(is_complex, returned))
    if term.op in _REAL_RESULT:
        return False
    if term.op == "call" and term.callee and term.callee.text.endswith(_COMPLEX_CALLS):
        return True
    if term.op == "complex" or (term.library == "cmath" and term.op in (*ELEMENTARY, "call")):
        return True
    flows = term.op in _ARITHMETIC or term.op in _KEEPING or term.op == "where"
    return flows and any(map(is_complex, _values(term)))


@fact
def seems_complex(term: Term) -> bool:
    """Tell whether a value is complex, or comes from one named like a quantum state."""
    if is_complex(term) or is_real(term):
        return is_complex(term)
    if term.op in _ARITHMETIC | _KEEPING and any(map(seems_complex, _values(term))):
        return True
    return any(Tag.COMPLEX in tags_of_name(name) for name in term.names)


@fact
def is_real(term: Term) -> bool:
    """Tell whether a value is known to have a real dtype."""
    if term.number is not None:
        return not isinstance(term.number, complex)
    if term.option("dtype"):
        asked = asked_dtype(term)
        return bool(asked and asked.kind != "complex")
    if term.op == "full":
        fill = term.option("fill_value")
        return bool(fill and is_real(fill))
    if term.op in _REAL_RESULT or term.op in CONSTRUCTORS or term.library == "math":
        return "**" not in term.keywords and "*" not in term.keywords and term.op != "global"
    if term.op in _ARITHMETIC or term.op in _KEEPING or term.op == "where":
        return term.library != "cmath" and bool(term.args) and all(map(is_real, _values(term)))
    annotation = term.option("annotation")
    if annotation and annotation.text in ("builtins.float", "builtins.int"):
        return True
    return any({Tag.ANGLE, Tag.TIME} & tags_of_name(name) for name in term.names if name != "phi")


def has_no_imaginary_part(term: Term) -> bool:
    """Tell whether a value is real in fact, whatever its dtype."""
    return is_real(term) or squared_modulus(term) is not None


@fact
def is_integer(term: Term) -> bool:
    """Tell whether a value is known, or named, to be a whole number."""
    if term.number is not None:
        return term.real is not None and term.real % 1 == 0
    if known := dtype(term):
        return known.kind in ("int", "uint", "bool")
    if term.op in ("len", "floor_divide", "shift", "round", "floor", "ceil", "factorial"):
        return True
    if term.op in ("call", "attribute") and term.text in _COUNTS:
        return True
    if term.op in _WHOLE or term.op == "arange":
        return all(map(is_integer, term.args))
    if term.op == "pow":
        return all(map(is_integer, term.args)) and term.args[1].op != "neg"
    if term.op in _KEEPING and term.op != "carried" and is_integer(term.args[0]):
        return True
    if annotation := term.option("annotation"):
        return annotation.text == "builtins.int"
    is_computed = term.op in _ARITHMETIC
    return not is_computed and any(Tag.COUNT in tags_of_name(name) for name in term.names)


@fact
def library(term: Term) -> str:
    """Return the library whose array a value is, or nothing if that is unknown."""
    if term.op in ("global", "literal"):
        return ""
    if annotation := term.option("annotation"):
        is_array = annotation.text.endswith(("Array", "ndarray", "Tensor"))
        return annotation.library if is_array else ""
    if owners := set(map(library, results(term))):
        return owners.pop() if len(owners) == 1 else ""
    if term.library == "python":
        return "" if term.op in ("cast", "call", "len") else _foremost(term.args)
    if term.library:
        return "numpy" if term.library == "scipy" else term.library
    if term.op == "cast" and (asked := term.option("dtype")) and asked.library in ("jax", "torch"):
        return _foremost(term.args) or asked.library
    return "" if term.op in ("call", "attribute", "other") else _foremost(_values(term))


def _foremost(terms: Iterable[Term]) -> str:
    """A JAX array absorbs a NumPy one, and so on down the list."""
    found = set(map(library, terms))
    return next((name for name in (*ARRAY_LIBRARIES, "math") if name in found), "")


@fact
def precision(term: Term) -> Format | None:
    """Return a value's format, or ``None`` if unknown or a plain number."""
    if term.option("dtype"):
        asked = asked_dtype(term)
        if asked is None or asked.kind not in ("float", "complex"):
            return None
        return asked.format or _default_precision(term) or FLOAT64
    if term.op in ("global", "literal", "other", "attribute") or term.op in COMPARISONS:
        return None
    if term.op == "call" and not (term.library and term.callee and term.callee.op == "global"):
        return None
    if library(term) == "jax" and not term.scope.module.project.x64 and term.op == "parameter":
        return FLOAT32
    # A Python float from ``math`` takes the precision of the array that it meets.
    operands = [arg for arg in _values(term) if library(arg) != "math"] or _values(term)
    formats = set(filter(None, map(precision, operands)))
    if formats and term.library != "math":
        return _promoted(term, formats)
    creates = term.op in CONSTRUCTORS or (term.op == "cast" and _is_written_out(term.args[0]))
    if creates or term.library in ("jax", "math", "cmath"):
        return None if term.op in CLOSENESS else _default_precision(term)
    return None


def _promoted(term: Term, formats: set[Format]) -> Format:
    """Return the format in which an operation on these computes."""
    if FLOAT64 in formats:
        narrows = term.op == "cast" and term.library == "jax" and not term.scope.module.project.x64
        return FLOAT32 if narrows else FLOAT64
    # NumPy clips in float32 what is not a dtype of its own.
    if term.op == "clip" and formats != {FLOAT16} and _foremost([term, *term.args]) == "numpy":
        return FLOAT32
    # Neither of float16 and bfloat16 holds the other, so together they make float32.
    return formats.pop() if len(formats) == 1 else FLOAT32


def _is_written_out(term: Term) -> bool:
    return term.op in ("sequence", "each") or term.number is not None or is_python_float(term)


def is_python_float(term: Term) -> bool:
    annotation = term.option("annotation")
    return annotation.text == "builtins.float" if annotation else term.library == "math"


def _default_precision(term: Term) -> Format | None:
    owner = library(term)
    if owner == "jax":
        return FLOAT64 if term.scope.module.project.x64 else FLOAT32
    if owner == "torch":
        return None if term.scope.module.outline.sets_default_dtype else FLOAT32
    return FLOAT64 if owner in ("numpy", "autograd", "math", "cmath") else None


def common_precision(terms: Iterable[Term]) -> Format | None:
    """Return the coarsest known precision, which limits how closely the values can agree."""
    return min(filter(None, map(precision, terms)), key=lambda each: each.bits, default=None)


def ambient_library(term: Term) -> str:
    """Return a value's library; failing that, the only one that the code around it uses."""
    if owner := library(term):
        return owner
    host = term.scope.host
    for scope in (host, host.module.top):
        if "libraries" not in scope.facts:
            named = {
                t.library or t.text.partition(".")[0] for t in scope.terms if _names_library(t)
            }
            named |= {(d.callee or d).library for d in scope.decorators}
            named |= {arg.library for d in scope.decorators for arg in d.args}
            scope.facts["libraries"] = named.intersection(ARRAY_LIBRARIES)
        if used := scope.facts["libraries"]:
            return str(min(used)) if len(used) == 1 else ""
    return ""


def _names_library(term: Term) -> bool:
    return term.op == "import" or bool(term.library and term.number is None)
