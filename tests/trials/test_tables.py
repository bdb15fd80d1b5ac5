import openpyxl
import pandas as pd
import pytest

from pcutils import read_trials

ROWS = [
    ["cue", "key", "points", "rt"],
    ["café", "f", "1", "0.512"],
    ["007", "", "0", ""],
    ["NA", "j", "1.5", "0.73"],
    ["007", "-1", "0", "1.2"],
]


def text(sep=",", end="\n", rows=ROWS):
    return "".join(sep.join(row) + end for row in rows)


def read(tmp_path, content, **options):
    path = tmp_path / "trials.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_trials(path, **options)


def cells(table):
    return [list(table.columns), *table.to_numpy().tolist()]


SAVED = {
    "clean": text(),
    "tabs": text("\t"),
    "semicolons": text(";"),
    "bars": text("|"),
    "space after comma": text(", "),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "doubled CR": text(end="\r\r\n"),
    "no final newline": text().rstrip(),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text("\t", "\r\n").encode("utf-16"),
    "Windows": text().encode("cp1252"),
    "quoted": text(rows=[[f'"{cell}"' for cell in row] for row in ROWS]),
    "trailing separator": text(end=",\n"),
    "empty rows": "\n" + text(end="\n,,,\n\n"),
    "title": "Pilot study 3\n\n" + text(),
    "padded title": "Pilot study;;;\nDate:;1 May;;\n;;;\n" + text(";"),
    "Excel's hint": "sep=;\n" + text(";"),
    "note below": text() + ",,,\nExported on Monday,,,\n",
    "total below": text() + "Total,,2.5,\n",
    "two files joined": text(rows=ROWS[:3]) + "\ufeff" + text(rows=ROWS[:1] + ROWS[3:]),
    "unnamed row numbers": text(rows=[[str(i or ""), *row] for i, row in enumerate(ROWS)]),
}


@pytest.mark.parametrize("columns", [None, ["CUE", "key", "Points", "rt"]])
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_text(tmp_path, form, columns):
    assert cells(read(tmp_path, SAVED[form], columns=columns)) == ROWS


def test_rows_keep_their_line_numbers_and_skipped_rows_are_counted(tmp_path):
    table = read(tmp_path, 'Title\na,b\n"two\nlines",1\n\nx,2\n')
    assert table.index.tolist() == [3, 6]
    assert table.attrs["skipped"] == {"above the header": 1, "empty": 1}


def test_decimal_commas_do_not_split_cells(tmp_path):
    rows = [[cell.replace(".", ",") for cell in row] for row in ROWS]
    assert cells(read(tmp_path, text(";", rows=rows))) == rows


def test_json_and_html_inside_cells(tmp_path):
    table = read(tmp_path, '"s","log"\n"1","[{""a"":1,""b"":2}]"\n"2","<img src=""x.png"">"\n')
    assert table["log"].tolist() == ['[{"a":1,"b":2}]', '<img src="x.png">']


def test_unescaped_quotes_between_tabs(tmp_path):
    table = read(tmp_path, 'a\tb\n"Go" cue\t1\n5" disc\t2\n')
    assert table["a"].tolist() == ['"Go" cue', '5" disc']


def test_a_label_that_looks_like_a_total_is_kept(tmp_path):
    assert len(read(tmp_path, "cue,key\nMean,f\nKind,j\nMean,\n")) == 3


def test_first_quote_far_down_the_file(tmp_path):
    assert read(tmp_path, "a,b\n" + "1,2\n" * 6_000 + '"x,y",3\n').iloc[-1].tolist() == ["x,y", "3"]


@pytest.mark.parametrize("sep", [None, " ", "space", r"\s+"])
def test_columns_padded_with_spaces(tmp_path, sep):
    padded = "pair   response  feedback\r\nCD      C   correct \r\nAB      B   wrong \r\n"
    assert cells(read(tmp_path, padded, sep=sep))[1:] == [
        ["CD", "C", "correct"],
        ["AB", "B", "wrong"],
    ]


@pytest.mark.parametrize("content", ['"cue"\nx\ny\n', "\ncue\nx\ny\n"])
def test_a_named_encoding_may_have_a_byte_order_mark(tmp_path, content):
    table = read(tmp_path, content.encode("utf-8-sig"), encoding="utf-8")
    assert cells(table) == [["cue"], ["x"], ["y"]]


def test_the_files_names_can_be_the_only_column(tmp_path):
    (tmp_path / "a.csv").write_text("cue,key\nx,f\n")
    (tmp_path / "b.csv").write_text("cue,key\ny,j\n")
    table = read_trials(sorted(tmp_path.iterdir()), columns=["source_file"])
    assert cells(table) == [["source_file"], ["a.csv"], ["b.csv"]]


def test_an_exact_name_beats_another_case(tmp_path):
    content = "feedback,Feedback\n1,L\n2,R\n"
    assert cells(read(tmp_path, content, columns=["Feedback"])) == [["Feedback"], ["L"], ["R"]]
    with pytest.raises(ValueError, match="2 columns could be 'FEEDBACK'"):
        read(tmp_path, content, columns=["FEEDBACK"])


@pytest.mark.parametrize("name", ["Shift-JIS", "GBK", "utf-8-sig", "UTF-16"])
def test_a_named_encoding(tmp_path, name):
    table = read(tmp_path, "刺激,反応\n猫,左\n犬,右\n".encode(name), encoding=name)
    assert table["刺激"].tolist() == ["猫", "犬"]


@pytest.mark.parametrize(
    "content, options, message",
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows below"),
        (text(), {"columns": ["stim"]}, "No column 'stim'. The columns are 'cue', 'key'"),
        ("a,b\nx,1\nx,1\ny,0,5\n", {}, "Line 4 has 3 cells"),
        ("a  b  c\nx  f  1\ny     0\nx  j  1\n", {}, "line 3 has 2 cells.*--sep"),
        ('"a" "b"\n"1" "x" 1\n', {}, "row.names = FALSE"),
        ('a,b\n"x,1\ny,2\n', {}, "quotation mark on line 2"),
        ("a,b,c\nx,f,1\ny,j", {}, "ends in the middle of line 3"),
        ("a,b\n1,2\nb,a\n2,1\n", {}, "Line 3 starts another table"),
        ('[{"a": 1, "b": 2}]', {}, "JSON"),
        (b"MATLAB 5.0 MAT-file\x00\x00\x00\x00\x81\x01\x00", {}, "not a text table"),
        (b"PK\x03\x04 cut short", {}, "not a workbook"),
        (text(), {"encoding": "klingon"}, "no encoding"),
        (text(), {"sep": "::"}, "one character"),
    ],
)
def test_what_cannot_be_read_names_the_file_and_the_cause(tmp_path, content, options, message):
    with pytest.raises(ValueError, match=f"trials.csv: .*{message}"):
        read(tmp_path, content, **options)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_reads_as_its_cells_look(tmp_path):
    rows = [["Title"], [], [None, "cue", "ok", "rt"], [None, "007", True, 0.5], [None, 2, False]]
    table = read_trials(workbook(tmp_path / "t.xlsx", notes=[["Read me"]], data=rows))
    assert cells(table) == [["cue", "ok", "rt"], ["007", "True", "0.5"], ["2", "False", ""]]
    assert table.index.equals(pd.Index([4, 5]))


def test_a_choice_of_sheets_is_left_to_the_user(tmp_path):
    path = workbook(tmp_path / "t.xlsx", one=ROWS, two=ROWS[:2], ages=[["who", "age"], [1, 20]])
    with pytest.raises(ValueError, match="'one', 'two'. Choose one with --sheet"):
        read_trials(path, columns=["cue"])
    assert cells(read_trials(path, sheet="two")) == ROWS[:2]
    assert len(read_trials(path, columns=["age"])) == 1
