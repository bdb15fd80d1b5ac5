"""What the build gathers from the chapters."""

import pytest
from nbformat import v4

from tools import gather, notebook


def test_a_chapter_with_its_claims_in_one_output_must_be_executed_again(tmp_path, monkeypatch):
    findings = [{"claim": "First.", "cell": 1}, {"claim": "Second.", "cell": 1}]
    output = v4.new_output("display_data", metadata={"scorecard": [], "findings": findings})
    cell = v4.new_code_cell("card.show()", execution_count=1, outputs=[output])
    (tmp_path / "mine.ipynb").write_bytes(notebook.to_bytes(v4.new_notebook(cells=[cell])))
    monkeypatch.setattr(gather, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(gather, "chapters", lambda: ["mine"])
    with pytest.raises(ValueError, match="Execute it again: python -m tools.execute mine"):
        gather.collect("findings")
