"""From one file of a project to its record."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from traceback import format_exc

from qnumcheck.core.errors import InputError
from qnumcheck.lint.checker import check
from qnumcheck.lint.findings import Crash
from qnumcheck.lint.project.records import Record, checksums, codes_of
from qnumcheck.lint.project.summary import summarise
from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.files import File
from qnumcheck.lint.reading.imports import Importer
from qnumcheck.lint.reading.parsing import on_deep_stack
from qnumcheck.lint.rule import Rule


class Analyst:
    """Analyses files one by one. Each worker process has its own."""

    def __init__(
        self, files: Mapping[str, File], answers: Mapping[str, int], outlines: Mapping[str, bytes]
    ) -> None:
        self._files, self._answers, self._outlines = files, answers, outlines

    @cached_property
    def _importer(self) -> Importer:
        return Importer(self._files.values(), self._answers, self._outlines)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._files, self._answers, self._outlines)

    def learn(self, answers: Mapping[str, int]) -> None:
        self._answers = answers
        self._importer.learn(answers)

    def __call__(self, job: tuple[str, Sequence[Rule]]) -> Record | Crash:
        file, rules = self._files[job[0]], job[1]
        try:
            with cst.lean():
                return on_deep_stack(lambda: self._record(file, rules))
        except InputError as error:
            return Record(codes_of(rules)).add([error])
        except MemoryError:
            raise
        except Exception:
            # One file that trips the analysis must neither pass nor end the run for the others.
            self.__dict__.pop("_importer", None)
            return Crash(file.name, format_exc(limit=-12))

    def _record(self, file: File, rules: Sequence[Rule]) -> Record:
        module = self._importer.open(file)
        scopes = list(module.scopes())
        record = Record(codes_of(rules), asked=module.project.asked)
        record.add(module.source.broken_cells, check(module, scopes, rules))
        record.summary = summarise(module, scopes)
        record.reads = checksums(self._importer.reads.all_words()).tobytes()
        module.close()
        return record
