"""What a chapter must look like once a student has run it."""

from pcutils.plotting.display import MARK
from tools import notebook

#: The scorecard says this of a run whose results are not those that the book stored.
NOT_OUR_RUN = "not the book's own"


def code_cells(path):
    return [cell for cell in notebook.read(path).cells if cell.cell_type == "code" and cell.source]


def assert_every_cell_ran(path):
    for number, cell in enumerate(code_cells(path), start=1):
        assert cell.execution_count == number, cell.source
        errors = [output.evalue for output in cell.outputs if output.output_type == "error"]
        assert errors == [], cell.source


def assert_its_words_hold(path):
    for cell in code_cells(path):
        for text in notebook.printed(cell):
            assert MARK not in text
            assert NOT_OUR_RUN not in text
