"""Text tables as people save them."""

import csv
import gzip
import io

import numpy as np
import pytest

from gpuspectral import files

pd = pytest.importorskip("pandas")

POINTS = [[512000.125, 5403000.5, -2.25], [1.5, 2.0, 3.75], [0.1, 1234.5, 6.0]]
BODY = "512000.125,5403000.5,-2.25\n1.5,2,3.75\n0.1,1234.5,6\n"
CLEAN = "x,y,z\n" + BODY
SPACED = BODY.replace(",", " ")
SEMICOLONS = CLEAN.replace(",", ";")
GROUPED = "x;y;z\n512,000.125;5,403,000.5;-2.25\n1.5;2;3.75\n0.1;1,234.5;6\n"

SAVED_AS = {
    "clean.csv": CLEAN,
    "no header.csv": BODY,
    "CAPITALS.CSV": CLEAN.upper(),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "bom.csv": "\ufeff" + CLEAN,
    "bom and no header.csv": "\ufeff" + BODY,
    "windows-1252.csv": ("Höhen über NN\n" + CLEAN).encode("cp1252"),
    "unfinished.csv": CLEAN.rstrip(),
    "blank lines.csv": CLEAN.replace("\n", "\n  \n\n"),
    "semicolons.csv": SEMICOLONS,
    "decimal comma.csv": SEMICOLONS.replace(".", ","),
    "quoted decimal comma.csv": '"'
    + SEMICOLONS.replace(".", ",").replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands.csv": '"' + GROUPED.replace(";", '","').replace("\n", '"\n"')[:-1],
    "german thousands.csv": GROUPED.translate(str.maketrans(",.", ".,")),
    "french thousands.csv": GROUPED.translate(str.maketrans(",.", "\u202f,")),
    "spaced thousands.csv": GROUPED.translate(str.maketrans(",.", " ,")),
    "swiss thousands.csv": GROUPED.replace(",", "'"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "pipes.txt": CLEAN.replace(",", "|"),
    "padded.csv": CLEAN.replace(",", " ,   "),
    "title.csv": "Survey 12, north field\n\n" + CLEAN,
    "spreadsheet title.csv": "Survey,,\n,,\n" + CLEAN + ",,\n,,\n",
    "title and no header.csv": "Survey of 2024\n" + BODY,
    "separator line.csv": "sep=;\n" + SEMICOLONS,
    "units row.csv": "x,y,z\nm,m,m\n" + BODY,
    "units in names.csv": "Easting (m),Northing (m),Elevation [m]\n" + BODY,
    "trailing separator.csv": CLEAN.replace("\n", ",\n"),
    "trailing separator below.csv": "x,y,z\n" + BODY.replace("\n", ",\n"),
    "typographic minus.csv": CLEAN.replace("-", "−"),
    "trailing minus.csv": CLEAN.replace("-2.25", "2.25-"),
    "comments.csv": "# by hand\n" + CLEAN.replace("\n1.5", "\n#9,9,9\n1.5"),
    "pandas index.csv": pd.DataFrame(POINTS, columns=list("xyz")).to_csv(),
    "pandas names.csv": pd.DataFrame(POINTS).to_csv(index=False),
    "pandas index and names.csv": pd.DataFrame(POINTS).to_csv(),
    "reordered.csv": pd.DataFrame(POINTS, columns=list("xyz")).assign(a=5)[list("zayx")].to_csv(index=False),
    "r.txt": '"x" "y" "z"\n' + "".join(f'"p{i}" {row}\n' for i, row in enumerate(SPACED.splitlines())),
    "padded quotes.csv": "x, y, z, note\n" + BODY.replace(",", ", ").replace("\n", ', "a, b"\n'),
    "inch marks.csv": "x,y,z,part\n" + BODY.replace("\n", ',5" pipe\n'),
    "units.csv": "x,y,z\n" + BODY.replace(",", " m,").replace("\n", " m\n"),
    "geometry.csv": "name,geometry\n" + "".join(f"oak,POINT Z ({row})\n" for row in SPACED.splitlines()),
    "gzipped.csv.gz": gzip.compress(CLEAN.encode()),
    "gzipped.xyz.GZ": gzip.compress(SPACED.encode()),
    "colours.xyzrgb": SPACED.replace("\n", " 0.5 0.25 1\n"),
    "clean.xyz": SPACED,
    "padded.xyz": "  " + SPACED.replace(" ", " \t   ").replace("\n", "  \r\n"),
    "commas.xyz": BODY,
    "decimal comma.xyz": SPACED.replace(".", ","),
    "normals.xyz": SPACED.replace("\n", " 0 0 1\n"),
    "point numbers.xyz": "".join(f"{i} {row}\n" for i, row in enumerate(SPACED.splitlines(), 1)),
    "title.xyz": "Scan of the north wall, 2024\n" + SPACED,
    "title of three words.xyz": "North wall scan\n" + SPACED,
    "numpy header.txt": "# x y z\n" + SPACED,
    "cloudcompare.asc": "//X Y Z R\n3\n" + SPACED.replace("\n", " 255\n"),
    "count.pts": "3\n" + SPACED,
    "two scans.pts": "1\n" + SPACED.replace("\n1.5", "\n2\n1.5"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_form_reads_the_same_and_is_written_back(name, load, save):
    cloud = load(name, SAVED_AS[name])
    assert files.select(cloud).X.tolist() == POINTS

    again = files.read(save("out " + name, cloud, [2, -1, 0]))
    *old, label = again.fields.values()
    assert label.tolist() == [2, -1, 0]
    assert [values.tolist() for values in old] == [values.tolist() for values in cloud.fields.values()]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", CLEAN + "1,2\n", "line 5 has 2 columns where the others have 3"),
        ("a.xyz", SPACED.replace("\n", "?\n"), r"line 1: '-2.25\?' in the column at position 2"),
        ("a.xyz", "1 2\n" + SPACED, "line 1 has 2 columns"),
        ("a.csv", CLEAN.replace("3.75", "about 4"), "line 3: 'about 4' in the column 'z'"),
        ("a.csv", BODY.replace("512000.125", "#DIV/0!"), "line 1: '#DIV/0!'"),
        ("a.csv", "a,b,c\n" + BODY.replace("3.75", "?"), r"line 3: '\?' in the column 'c'"),
        ("a.csv", CLEAN.replace("1234.5", '"1,234"'), "line 4: '1,234'"),
        ("a.csv", CLEAN.replace("1234.5", '"1.234,5"'), "line 4: '1.234,5'"),
        ("a.csv", GROUPED.replace("3.75", "3,75"), "line 3: '3,75'|line 2: '512,000.125'"),
        ("a.tsv", "a\tb\n1,234\t5\n567\t6\n", "line 2: '1,234'"),
        ("a.csv", SEMICOLONS.replace(".", ",").replace("1234,5", "1.234"), "line 4: '1.234'"),
        ("a.csv", 'a,b,c\n1,2,ok\n3,4,"open\n5,6,ok\n', "quotation mark after line 2"),
        ("a.csv", "name,a,b\np,1,2\nq,3,4\nTotal,4,6\n", "line 4 is a row of totals"),
        ("a.csv", 'v\n"[1, 2]"\n"[1, 2, 3]"\n', "line 3: .* in the column 'v' is not a list of 2"),
        ("a.csv", 'v\n"[1, 2]"\n"[3, 4]"\n"[5, x]"\n', "line 4: .* in the column 'v' is not a list of 2"),
        ("a.csv", "a,b\n1.5,2\n\n3.5,\n4.5,6\n", "line 4: the missing value in the column 'b'"),
        ("a.csv", "a,b\n1.5,2\n3.5,inf\n", "line 3: 'inf' in the column 'b' is not a finite number"),
        ("a.csv", 'n,a\n"two\nlines",1.5\nb,2.5\nc,oops\n', "line 5: 'oops' in the column 'a'"),
        ("a.csv", "a,price\n1.5,$5\n2.5,$6\n3.5,€7\n", "line 4: '€7' in the column 'price'"),
        (
            "a.csv",
            "a,mass\n1.5,5 kg\n2.5,300 g\n3.5,2 t\n",
            "line 3: '300 g' in the column 'mass' is not a number of kg",
        ),
        ("a.csv", "a,views\n1.5,5k\n2.5,6k\n3.5,300\n", "line 4: '300' in the column 'views'"),
        ("a.csv", "name,2019,2020,2021,2022\np,1.5,2,3,4\nq,5,6,7,8\n", "--header.*--no-header"),
        ("a.csv", "a,sales\n1.5,$5.5M\n2.5,$6M\n", r"line 2: '\$5.5M' in the column 'sales'"),
        ("a.csv", "a,lead\n1.5,<0.1\n2.5,<0.1\n3.5,0.4\n", "line 2: '<0.1' in the column 'lead'"),
        ("a.csv", "a,share\n1.5,5%\n2.5,6%\n3.5,0.5\n", "line 4: '0.5' in the column 'share'"),
        ("a.csv", "n,a\np,1.5\nq,\nr,\ns,\n", "line 3: the missing value in the column 'a'"),
        (
            "a.txt",
            SPACED.replace("\n", " 70 2\n"),
            r"scan \(--columns 0,1,2\) or features \(--columns 0,1,2,3,4",
        ),
        ("a.pts", "4\n" + SPACED, "claims 4 points but the file holds 3"),
        ("a.csv", "x,y,z\n", "no rows of numbers"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.csv", "", "empty"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_named(name, text, message, load):
    with pytest.raises(ValueError, match=message):
        files.select(load(name, text))


def test_one_number_settles_the_thousands_mark_of_the_others(load):
    assert files.select(load("a.csv", "a;b\n1.234,5;2.878\n7;12\n")).X.tolist() == [[1234.5, 2878], [7, 12]]


def test_an_address_is_no_evidence_of_a_thousands_mark(load):
    cloud = load("a.csv", "host,a\n192.168.100.200,1.250\n10.0.0.1,2.500\n10.0.0.2,3.125\n")
    assert files.select(cloud).X.tolist() == [[1.25], [2.5], [3.125]]


def test_a_fault_far_below_the_first_lines_is_found(load):
    with pytest.raises(ValueError, match="line 1501: 'oops'"):
        files.select(load("a.csv", BODY * 500 + "1,oops,3\n"))


def test_a_fraction_far_below_whole_numbers_is_kept(load):
    assert load("a.xyz", "1 2 3\n" * 500 + "1.5 2 3\n").fields["x"][-1] == 1.5


def test_every_bit_of_a_float_survives(load, save):
    points = np.random.default_rng(0).normal(5e6, 100, (50, 3))
    text = io.StringIO()
    np.savetxt(text, points)
    cloud = load("a.xyz", text.getvalue())
    np.testing.assert_array_equal(np.loadtxt(save("b.txt", cloud, [0] * 50))[:, :3], points)


def test_cells_are_copied_as_they_were_written(load, save):
    rows = ["#tag,007,1.50,2e0,=1+1", '#b,12345678901234567890,3,4,"a, ""b""\nc"', "é,1,5,6,n/a"]
    cloud = load("a.csv", "\n".join(["name,code,x,y,note", *rows]))
    expected = ["name,code,x,y,note,ClusterID", *(f"{row},{index}" for index, row in enumerate(rows))]
    assert save("b.csv", cloud, [0, 1, 2]).read_text("utf-8") == "\n".join(expected) + "\n"
    codes = pd.read_parquet(save("b.parquet", cloud, [0, 1, 2]))["code"]
    assert codes.tolist() == ["007", "12345678901234567890", "1"]


def test_rows_that_pandas_leaves_empty_keep_their_place(load):
    frame = pd.DataFrame([POINTS[0], [np.nan] * 3, POINTS[1]], columns=list("xyz"))
    chosen = files.select(load("a.csv", frame.to_csv(index=False)))
    assert chosen.expand(np.array([0, 1])).tolist() == [0, -1, 1]


def test_a_column_of_lists_is_a_matrix(load):
    frame = pd.DataFrame({"text": ["a, b", "c"], "score": [5, 4], "embedding": [[0.1, -2e-5], [0.3, 4.0]]})
    chosen = files.select(load("a.csv", frame.to_csv()))
    assert (chosen.columns, chosen.X.tolist()) == (("embedding",), [[0.1, -2e-5], [0.3, 4.0]])


def test_an_input_that_changed_since_it_was_read_is_written_as_it_was(load, save, tmp_path):
    cloud = load("a.csv", CLEAN)
    (tmp_path / "a.csv").write_text(CLEAN + "1,2,3\n")
    assert files.select(files.read(save("b.csv", cloud, [0, 1, 2]))).X.tolist() == POINTS


@pytest.mark.parametrize(("decimal", "first"), [(".", 1234), (",", 1.234)])
def test_the_option_settles_the_decimal_mark(decimal, first, load):
    assert load("a.tsv", "a\tb\n1,234\t5\n567\t6\n", decimal=decimal).fields["a"].tolist() == [first, 567]


@pytest.mark.parametrize(("header", "rows"), [(True, 2), (False, 3)])
def test_the_option_settles_the_header(header, rows, load):
    assert len(load("a.csv", "2019,2020,2021,2022\n1.5,2,3,4\n5,6,7,8\n", header=header)) == rows


@pytest.mark.parametrize("separator", [" ", ","])
def test_a_word_that_looks_like_a_comment_keeps_its_vector(separator, load):
    text = "".join(f"{word} 0.1 0.2 0.3 0.4\n" for word in ["the", "#", "%", "#tag", "of"]) + "# the end\n"
    assert len(load("a.txt", text.replace(" ", separator))) == 5


def test_a_name_among_decimal_commas_and_spaces(load):
    cloud = load("a.txt", "ann 1,5 2,5\nbob 3,5 4,25\n")
    assert files.select(cloud).X.tolist() == [[1.5, 2.5], [3.5, 4.25]]


def test_numbers_below_many_empty_cells_are_not_passed_over_as_text(load):
    with pytest.raises(ValueError, match="line 2: the missing value in the column 'b'"):
        files.select(load("a.csv", "a,b\n" + "1.5,\n" * 900 + "2.5,3\n"))


@pytest.mark.parametrize("suffix", [".csv", ".xyz", ".ply", ".pcd", ".e57", ".parquet"])
def test_a_chosen_label_and_more_fields_are_written(suffix, load, save):
    cloud, heights = load("a.csv", SEMICOLONS.replace(".", ",")), np.array([0.25, np.nan, -3], "f4")
    again = files.read(save("b" + suffix, cloud, [2, -1, 0], label_field="treeID", extra={"Height": heights}))
    assert again.fields["treeID"].tolist() == [2, -1, 0]
    np.testing.assert_array_equal(again.fields["Height"], heights)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$50", "$1,200.50", "-$3", "($4)"], [50, 1200.5, -3, -4]),
        (["50,5 €", "7\xa0€", "0", "-1,25 €"], [50.5, 7, 0, -1.25]),
        (["$1,200", "$5", "$30,000", "$7"], [1200, 5, 30_000, 7]),
        (["(5)", "(6.5)", "7", "(8)"], [-5, -6.5, 7, -8]),
        (["USD 5", "USD 6", "USD 7", "USD 8"], [5, 6, 7, 8]),
        (["50%", "12.5%", "0%", "-100 %"], [0.5, 0.125, 0, -1]),
        (["12 kg", "3kg", "4 kg", "0.5 kg"], [12, 3, 4, 0.5]),
        (["\udca35", "\udca36", "\udca37", "\udca38"], [5, 6, 7, 8]),
    ],
    ids=["dollars", "euros", "thousands", "losses", "code", "percent", "mass", "pounds in Windows-1252"],
)
def test_a_column_of_amounts_is_clustered_and_written_as_it_was(cells, numbers, load, save):
    rows = [f'{n};"{cell}"' for n, cell in zip([-7, 3, 9, 5], cells, strict=True)]
    cloud = load("a.csv", "\n".join(["a;amount", *rows]).encode("utf-8", "surrogateescape"))
    chosen = files.select(cloud)
    assert (chosen.columns, chosen.X[:, 1].tolist()) == (("a", "amount"), numbers)
    written = save("b.csv", cloud, [0] * 4).read_text("utf-8", "surrogateescape")
    assert written.splitlines()[1:] == [row + ";0" for row in rows]


@pytest.mark.parametrize(
    "cells",
    [
        ["12A", "14C", "3F"],
        ["4th", "5th", "1st"],
        ["p1", "p2", "p3"],
        ["4 Oak", "5 Oak", "6 Elm"],
        ["1.jpg", "2.jpg", "3.jpg"],
        ["a; 2 kg"] * 3,
    ],
)
def test_codes_with_digits_stay_text(cells, load):
    cloud = load("a.csv", "a,code\n" + "".join(f"{n}.5,{cell}\n" for n, cell in enumerate(cells)))
    assert (files.select(cloud).columns, cloud.fields["code"].tolist()) == (("a",), cells)


AWKWARD = ["a\rb", "  indented", "trailing ", "word, " * 30_000, "a\r\n" * 300, 'say "hi"', "a\tb", "#1", ""]


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t"), (".txt", " ")])
def test_awkward_cells_come_back_as_written(suffix, separator, load, save):
    text = io.StringIO(newline="")
    csv.writer(text).writerows([["x", "y", "text"], *([n / 2, 1.5, cell] for n, cell in enumerate(AWKWARD))])
    cloud = load("a.csv", text.getvalue())
    assert cloud.fields["text"].tolist() == AWKWARD
    path = save("b" + suffix, cloud, range(len(AWKWARD)))
    with path.open(newline="") as file:
        _, *rows = csv.reader(file, delimiter=separator)
    assert [row[2:] for row in rows] == [[cell, str(label)] for label, cell in enumerate(AWKWARD)]
    assert files.read(path).fields["text"].tolist() == AWKWARD


def test_a_copy_differs_only_by_its_new_column(load, save):
    text = '\ufeffTitle\r\n"x", "y\nin m"\r\n1.50, 2\r\n\r\n# note\r\n"3",4e0\r\n'
    expected = '\ufeffTitle\r\n"x", "y\nin m",ClusterID\r\n1.50, 2,1\r\n\r\n# note\r\n"3",4e0,0\r\n'
    assert save("b.csv", load("a.csv", text), [1, 0]).read_bytes() == expected.encode()


def test_a_table_is_the_same_in_many_batches(load, save, monkeypatch):
    monkeypatch.setattr("gpuspectral.files.rows._BYTES_AT_ONCE", 40)
    cloud = load("a.csv", CLEAN + "# note\n" * 9 + ",,\n" + BODY * 3)
    assert files.select(cloud).X.tolist() == POINTS * 4
    assert files.read(save("b.csv", cloud, range(13))).fields["ClusterID"].tolist() == list(range(13))


RNG = np.random.default_rng(0)
XYZ, BYTES = RNG.normal(0, 9, (60, 3)).round(3), RNG.integers(256, size=(60, 3))
UNIT = XYZ / np.linalg.norm(XYZ, axis=1, keepdims=True)
ECHO = RNG.integers(-2000, 2000, (60, 1))


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ([XYZ, BYTES], "red green blue"),
        ([XYZ * 1000, BYTES], "red green blue"),
        ([XYZ, abs(ECHO), BYTES], "intensity red green blue"),
        ([XYZ, BYTES, ECHO % 4], "column_3 column_4 column_5 column_6"),
        ([UNIT / 2, UNIT], "nx ny nz"),
        ([XYZ, BYTES, UNIT], "red green blue nx ny nz"),
    ],
)
@pytest.mark.parametrize(("suffix", "separator"), [(".txt", " "), (".csv", ",")])
def test_a_scan_with_no_header_is_clustered_by_position(columns, names, suffix, separator, load):
    text = io.StringIO()
    np.savetxt(text, np.column_stack(columns), "%.6f", separator)
    cloud = load("a" + suffix, text.getvalue())
    assert list(cloud.fields) == ["x", "y", "z", *names.split()]
    np.testing.assert_allclose(files.select(cloud).X, columns[0], atol=1e-6)


@pytest.mark.parametrize(
    ("more", "names"), [(BYTES * 257, "red green blue"), (BYTES / 255, "red green blue"), (ECHO, "intensity")]
)
def test_columns_that_could_be_features_are_a_scan_s_only_by_its_extension(more, names, load):
    text = io.StringIO()
    np.savetxt(text, np.c_[XYZ, more], "%.6f")
    assert list(load("a.xyz", text.getvalue()).fields) == ["x", "y", "z", *names.split()]
    with pytest.raises(ValueError, match="could be a scan"):
        files.select(load("a.txt", text.getvalue()))


@pytest.mark.parametrize("table", [RNG.normal(size=(60, 6)), RNG.random((60, 6)), np.c_[BYTES, BYTES[::-1]]])
def test_features_with_no_header_are_all_clustered(table, load):
    text = io.StringIO()
    np.savetxt(text, table)
    np.testing.assert_array_equal(files.select(load("a.txt", text.getvalue())).X, table)


@pytest.mark.parametrize("title", ["", "Survey,,\n"])
def test_a_first_row_with_no_numbers_is_a_row_like_any_other(title, load):
    cloud = load("a.csv", title + "name,u,v\nAda,,\nBob,1.5,2\nCy,,\nDi,3,4.5\n")
    assert len(cloud) == 4
    with pytest.raises(ValueError, match=f"line {2 + bool(title)}: the missing value in the column 'u'"):
        files.select(cloud)
