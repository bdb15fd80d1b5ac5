import bz2
import gzip
import lzma
import pickle
import sys
import zipfile

import pandas as pd
import pytest

from pcutils import read_trials
from pcutils.trials import formats

CSV = """\
participant,trial,state,action,reward,rt
007,1,"cat, black",f,1,0.512
007,2,Zoë,,0,
007,3,NA,j,,0.1
8,1,"say ""hi"" twice",f,-1,1234.5678
"""
COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
TABLES = [".parquet", ".feather", ".sav", ".dta"]


def table():
    return pd.DataFrame(
        {
            "participant": ["007", "007", "007", "8"],
            "trial": [1, 2, 3, 1],
            "state": ["cat, black", "Zoë", "NA", 'say "hi" twice'],
            "action": ["f", "", "j", "f"],
            "reward": pd.array([1, 0, None, -1], dtype="Int64"),
            "rt": [0.512, None, 0.1, 1234.5678],
        }
    )


def save(frame, path):
    package = pytest.importorskip(formats.TABLES[path.suffix].package)
    if path.suffix == ".sav":
        labels = {"reward": {0: "wrong", 1: "right"}}
        package.write_sav(frame.astype({"reward": float}), path, variable_value_labels=labels)
    elif path.suffix == ".dta":
        frame.to_stata(path, write_index=False, version=118)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_feather(path)
    return path


def compress(path, content):
    if path.suffix == ".zip":
        return archive(path, {path.stem: content})
    path.write_bytes(COMPRESSORS[path.suffix.lower()](content))
    return path


def archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return path


@pytest.fixture
def plain(tmp_path):
    path = tmp_path / "trials.csv"
    path.write_text(CSV, encoding="utf-8")
    return path


def assert_same(path, plain):
    read = read_trials(path)
    expected = read_trials(plain)
    pd.testing.assert_frame_equal(read, expected)
    assert read.attrs == expected.attrs


@pytest.mark.parametrize("suffix", [".gz", ".GZ", ".bz2", ".xz", ".zip"])
def test_compressed_text_is_read_as_it_would_be_unpacked(tmp_path, suffix):
    text = "My study\r\n" + table().to_csv(sep="\t", index=False, lineterminator="\r\n")
    plain = tmp_path / "trials.tsv"
    plain.write_bytes(text.encode("utf-16"))
    assert_same(compress(tmp_path / f"trials.tsv{suffix}", plain.read_bytes()), plain)


@pytest.mark.parametrize("suffix", TABLES)
def test_another_programs_table_is_read_as_its_csv(tmp_path, plain, suffix):
    path = save(table(), tmp_path / f"trials{suffix}")
    assert_same(path, plain)
    assert_same(archive(tmp_path / "trials.zip", {path.name: path.read_bytes()}), plain)


def test_only_a_named_index_is_data(tmp_path, plain):
    path = tmp_path / "trials.parquet"
    assert_same(save(table().set_index(["participant", "trial"]), path), plain)
    assert_same(save(table().set_index("participant", drop=False), path), plain)
    assert_same(save(table().set_axis([9, 4, 7, 1]), path), plain)


@pytest.mark.parametrize("suffix", [".parquet", ".feather"])
def test_a_list_of_keys_is_written_as_in_csv(tmp_path, suffix):
    trials = table().assign(action=[["f"], ["f", "f"], [], None])
    trials.to_csv(tmp_path / "trials.csv", index=False)
    assert_same(save(trials, tmp_path / f"trials{suffix}"), tmp_path / "trials.csv")


@pytest.mark.parametrize("suffix", [".parquet", ".feather", ".dta"])
def test_single_precision_gains_no_digits(tmp_path, suffix):
    trials = table().assign(rt=pd.Series([0.512, None, 0.1, 2.5], dtype="float32"))
    path = save(trials, tmp_path / f"trials{suffix}")
    assert read_trials(path)["rt"].tolist() == ["0.512", "", "0.1", "2.5"]


def test_a_zipped_workbook_is_read(tmp_path):
    workbook = tmp_path / "trials.xlsx"
    table().to_excel(workbook, index=False)
    assert_same(archive(tmp_path / "data.zip", {workbook.name: workbook.read_bytes()}), workbook)


def test_folders_and_hidden_files_in_an_archive_are_passed_over(tmp_path, plain):
    files = {"data/": "", "data/trials.csv": CSV, "__MACOSX/data/._trials.csv": "\0"}
    assert_same(archive(tmp_path / "data.zip", files), plain)


@pytest.mark.parametrize(
    "files, message",
    [
        ({"a.csv": CSV, "b.csv": CSV}, "data.zip: This ZIP archive holds 2 files.*'a.csv'.*Unpack"),
        ({}, "ZIP archive is empty"),
        ({"a.csv.gz": ""}, "holds another compressed file"),
        ({"a.mat": ""}, "MATLAB"),
    ],
)
def test_an_archive_must_hold_one_table(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read_trials(archive(tmp_path / "data.zip", files))


def test_a_compressed_copy_is_not_counted_twice(tmp_path, plain):
    copy = compress(tmp_path / "trials.csv.gz", plain.read_bytes())
    with pytest.raises(ValueError, match="would count twice"):
        read_trials([plain, copy])


@pytest.mark.parametrize("suffix", [*COMPRESSORS, ".zip"])
def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(formats, "LARGEST_UNPACKED_MB", 1)
    path = tmp_path / f"trials.csv{suffix}"
    largest = b"x" * 10**6
    assert formats.unpack(compress(path, largest)) == (largest, ".csv")
    with pytest.raises(ValueError, match="unpacks to more than 1 MB"):
        read_trials(compress(path, largest + b"x"))


@pytest.mark.parametrize(
    "suffix, name", [(".gz", "gzip"), (".bz2", "bzip2"), (".xz", "xz"), (".zip", "ZIP")]
)
def test_a_cut_download_is_bad_input(tmp_path, suffix, name):
    path = compress(tmp_path / f"trials.csv{suffix}", CSV.encode())
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=f"can't be read as {name}"):
        read_trials(path)


@pytest.mark.parametrize("suffix", TABLES)
def test_a_damaged_table_is_bad_input(tmp_path, suffix):
    path = save(table(), tmp_path / f"trials{suffix}")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match=f"can't be read as {formats.TABLES[suffix].name}"):
        read_trials(path)


@pytest.mark.parametrize(
    "suffix, package", [(".parquet", "pyarrow"), (".feather", "pyarrow"), (".sav", "pyreadstat")]
)
def test_a_missing_package_is_named(tmp_path, monkeypatch, suffix, package):
    monkeypatch.setitem(sys.modules, package, None)
    path = tmp_path / f"trials{suffix}"
    path.touch()
    with pytest.raises(ValueError, match=f"pip install {package}"):
        read_trials(path)


def test_a_missing_archive_is_reported_as_missing(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_trials(tmp_path / "trials.csv.gz")


@pytest.mark.parametrize(
    "name, message",
    [
        ("trials.pkl", "Python pickle.*to_csv"),
        ("trials.pkl.gz", "Python pickle"),
        ("trials.psydat", "PsychoPy"),
        ("trials.RData", "R data file.*write.csv"),
        ("trials.mat", "MATLAB.*writetable"),
        ("trials.tar.gz", "tar archive.*Unpack"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, message):
    path = tmp_path / name
    content = pickle.dumps(table())
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    with pytest.raises(ValueError, match=message):
        read_trials(path)
