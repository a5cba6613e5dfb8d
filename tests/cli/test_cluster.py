"""``gpuspectral cluster`` from a file to a file."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from gpuspectral import SpectralClustering, datasets, files
from gpuspectral.cli import main
from gpuspectral.cli.options import estimator_parameters, parser
from gpuspectral.files.colors import cluster_colors

RINGS, TRUTH = datasets.rings(900)
SCAN = np.c_[RINGS, 0.1 * RINGS[:, 0]] + [512_000, 5_403_000, 300]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds rings.npy. Returns its exit status, its summary and its errors."""
    monkeypatch.chdir(tmp_path)
    np.save("rings.npy", RINGS)

    def run(command):
        try:
            status = main(["cluster", "--device", "cpu", *command.split()])
        except SystemExit as exit:
            status = exit.code
        out, errors = capsys.readouterr()
        summary = {}
        for line in out.splitlines():  # a name may have several lines
            name = line[:10].strip()
            summary[name] = "\n".join(filter(None, [summary.get(name), line[10:]]))
        return status, summary, errors

    return run


def agrees(labels, truth=TRUTH):
    return adjusted_rand_score(truth, labels) == 1


def test_a_scan_comes_back_with_labels_and_a_summary(run, device):
    np.savetxt("scan.xyz", np.r_[SCAN, SCAN[:4]], "%.4f")
    status, summary, errors = run(f"scan.xyz -k 3 -o out.xyz --device {device}")
    assert (status, errors) == (0, "")
    lines = [line.rsplit(" ", 1) for line in Path("out.xyz").read_text().splitlines()]
    assert [point for point, _ in lines] == Path("scan.xyz").read_text().splitlines()
    labels = [int(label) for _, label in lines]
    assert agrees(labels, np.r_[TRUTH, TRUTH[:4]])
    assert summary["columns"] == "x, y, z"
    assert summary["sizes"].split() == list(map(str, np.bincount(labels)))
    assert summary["repaired"].startswith("4 duplicate")
    assert summary["device"].startswith(device)
    assert "neighbours" in summary["time"]


def test_a_survey_without_its_ground(run):
    laspy = pytest.importorskip("laspy")
    ground = np.random.default_rng(0).uniform(-3, 3, (500, 3)) * [1, 1, 0] + [512_000, 5_403_000, 300]
    old = laspy.LasData(laspy.LasHeader(point_format=1))
    old.header.scales, old.header.offsets = np.full(3, 0.001), SCAN[0].round()
    old.x, old.y, old.z = np.r_[ground, SCAN].T
    old.classification, old.gps_time = np.repeat([2, 1], [500, 900]), np.arange(1400) / 7
    old.write("tile.laz")

    ground, advice, pdal = run("tile.laz -k 3")[1]["note"].splitlines()
    assert ground == "500 points are ground, which --ignore-class 2 leaves out"
    assert "use_eb_vlr" in pdal and advice.endswith("gpuspectral segment")
    _, summary, _ = run("tile.laz -k 3 --ignore-class 2,9 --colors -o out.laz")
    assert (summary["label -1"], summary["note"]) == (
        "500 of class 2",
        f"{advice}\nno point is of class 9\n{pdal}",
    )
    new = laspy.read("out.laz")
    for name in old.point_format.dimension_names:
        np.testing.assert_array_equal(new[name], old[name], name)
    assert (new.ClusterID[:500] == -1).all() and agrees(new.ClusterID[500:])
    np.testing.assert_array_equal(new.red >> 8, cluster_colors(new.ClusterID)[:, 0])


def test_a_coordinate_system_that_text_cannot_keep_is_pointed_out(run):
    header = ["ply", "format ascii 1.0", "comment crs EPSG:32632", "element vertex 900"]
    header += [*(f"property double {axis}" for axis in "xyz"), "end_header"]
    np.savetxt("scan.ply", SCAN, header="\n".join(header), comments="")
    assert "coordinate system" in run("scan.ply -k 3 -o out.csv")[1]["note"]
    assert "coordinate system" not in run("scan.ply -k 3 -o out.pcd")[1]["note"]
    assert files.read("out.pcd").crs == "EPSG:32632"


def test_rows_with_no_return_keep_their_place(run):
    np.save("scan.npy", np.r_[np.zeros((20, 3)), SCAN, np.full((2, 3), np.nan)])
    _, summary, _ = run("scan.npy -k 3 -o out.npy")
    labels = np.load("out.npy")
    assert summary["label -1"] == "2 with no return (NaN), 20 with no return (0, 0, 0)"
    assert (np.r_[labels[:20], labels[-2:]] == -1).all() and agrees(labels[20:-2])


def test_embeddings_with_a_chosen_k_and_a_report(run):
    points, truth = datasets.embeddings(400, topics=4)
    np.save("e.npy", points.astype(np.float16))
    _, summary, _ = run("e.npy -k auto --max-clusters 7 --metric cosine -o out.npy --report out.json")
    report, labels = json.loads(Path("out.json").read_text()), np.load("out.npy")
    assert agrees(labels, truth) and summary["clusters"].startswith("4, chosen")
    assert report["cluster_sizes"] == np.bincount(labels).tolist()
    assert (report["n_clusters"], np.argmax(report["eigengaps"])) == (4, 3)
    assert len(report["eigenvalues"]) >= 4
    assert (report["parameters"]["metric"], report["device"], report["converged"]) == ("cosine", "cpu", True)
    assert summary["graph"] == f"nearest_neighbors, n_neighbors {report['graph']['n_neighbors']}"


def test_a_report_on_many_clusters_solves_for_no_eigenvalues(run):
    assert run("rings.npy -k auto --min-clusters 120 --report out.json")[0] == 0
    report = json.loads(Path("out.json").read_text())
    assert report["n_clusters"] >= 120 and report["eigenvalues"] is None


def test_the_summary_names_the_columns_used_and_left(run):
    rows = [f"{n + 7},{a},{b},{n % 5},site {n}" for n, (a, b) in enumerate(RINGS)]
    Path("t.csv").write_text("\n".join(["id,a,b,mass,name", *rows]))
    assert run("t.csv -k 3")[1]["columns"] == "a, b, mass; not id, name"
    assert run("t.csv -k 3 --columns a,b -o out.csv")[1]["columns"] == "a, b; not id, mass, name"
    assert agrees(files.read("out.csv").fields["ClusterID"])


@pytest.mark.parametrize(("name", "save"), [("g.npz", scipy.sparse.save_npz), ("g.mtx", scipy.io.mmwrite)])
def test_a_graph(name, save, run):
    graph = kneighbors_graph(RINGS, 12)
    save(name, graph + graph.T)
    assert run(f"{name} -k 3")[0] == 0
    assert agrees(np.load("g.clustered.npy"))


def test_an_edge_list_gets_a_label_for_each_node(run):
    edges = np.transpose(kneighbors_graph(RINGS, 12).nonzero())
    Path("e.csv").write_text("from,to,km\n" + "".join(f"n{a:03},n{b:03},1\n" for a, b in edges))
    assert "--read-as graph" in run("e.csv -k 3")[2]
    assert "--columns from,to,km" in run("e.csv -k 3 --read-as graph")[2]
    _, summary, _ = run("e.csv -k 3 --columns from,to")
    assert "900 nodes" in summary["read"] and "note" not in summary
    nodes = files.read("e.clustered.csv").fields
    assert nodes["node"].tolist() == [f"n{node:03}" for node in range(900)] and agrees(nodes["ClusterID"])


def test_whole_coordinates_that_could_be_edges(run):
    np.savetxt("p.txt", (RINGS - RINGS.min()) * 50, "%d")
    assert "--read-as points" in run("p.txt -k 3")[2]
    assert run("p.txt -k 3 --read-as points -o out.npy")[0] == 0 and agrees(np.load("out.npy"))


def test_noise_probabilities_and_a_table_of_exemplars(run):
    rng, truth = np.random.default_rng(0), np.arange(600) % 3
    points = np.r_[
        np.full((2, 2), np.nan), 30 * np.eye(3, 2)[truth] + rng.normal(size=(600, 2)), [[400, -300]]
    ]
    Path("t.csv").write_text(
        "\n".join(["x,y,title", *(f"{x},{y},=row {n}" for n, (x, y) in enumerate(points))])
    )
    _, summary, errors = run("t.csv -k 3 --noise --probabilities --table c.csv --report r.json -o out.csv")
    assert not errors and "found to be noise" in summary["label -1"]
    fields, table = files.read("out.csv").fields, files.read("c.csv", read_as="points").fields
    labels, report = fields["ClusterID"].astype(int), json.loads(Path("r.json").read_text())
    assert labels[[0, 1, -1]].tolist() == [-1] * 3 and report["noise"] == np.sum(labels < 0) - 2
    assert fields["Probability"][:2].tolist() == [0, 0] and np.median(fields["Probability"]) > 0.9
    assert table["size"].tolist() == np.bincount(labels[labels >= 0]).tolist() == report["cluster_sizes"]
    assert labels[table["exemplar"].astype(int)].tolist() == table["cluster"].tolist() == [0, 1, 2]
    assert table["exemplar_title"].tolist() == [f"'=row {row:.0f}" for row in table["exemplar"]]


def test_the_levels_that_stand_out_are_shown_and_reported(run, monkeypatch):
    monkeypatch.setattr(SpectralClustering, "levels_", [3, 12, 1400])
    assert run("rings.npy -k auto --report r.json")[1]["levels"].startswith("3  12  1,400")
    assert json.loads(Path("r.json").read_text())["levels"] == [3, 12, 1400]


def test_sparse_rows(run):
    points, truth = datasets.embeddings(300, topics=3)
    scipy.sparse.save_npz("rows.npz", scipy.sparse.hstack([scipy.sparse.csr_array((300, 2000)), points]))
    _, summary, _ = run("rows.npz -k 3 --metric cosine")
    assert agrees(np.load("rows.clustered.npy"), truth)
    assert summary["columns"] == f"values ({2000 + points.shape[1]:,} numbers a row)"


@pytest.mark.parametrize(
    ("name", "output"), [("a.xyz.gz", "a.clustered.xyz.gz"), ("a.bin", "a.clustered.ply")]
)
def test_the_default_output_holds_the_points(name, output, run):
    frame = np.c_[RINGS, np.zeros((900, 2))].astype("<f4")
    frame.tofile(name) if name == "a.bin" else np.savetxt(name, frame)
    assert run(f"{name} -k 3")[1]["wrote"] == output
    cloud = files.read(output)
    np.testing.assert_array_equal(files.select(cloud).X, frame[:, :3])
    assert agrees(list(cloud.fields.values())[-1])


def test_options_reach_the_estimator_and_the_seed_is_fixed(run):
    weights = np.arange(len(RINGS)) % 3 + 1.0
    np.save("w.npy", np.c_[RINGS, weights])
    command = "w.npy -k 7 --columns x,y --sample-weight z --n-neighbors 9 --laplacian random_walk --quiet"
    assert run(command) == run(command) == (0, {}, "")
    model = SpectralClustering(7, n_neighbors=9, laplacian="random_walk", device="cpu", random_state=0)
    for name in ("w.clustered.npy", "w.clustered-2.npy"):  # a name that we chose replaces nothing
        np.testing.assert_array_equal(np.load(name), model.fit_predict(RINGS, sample_weight=weights))


def test_every_parameter_that_makes_sense_is_an_option():
    names = set(SpectralClustering().get_params()) - {"kernel_params", "output_type", "verbose"}
    arguments = parser().parse_args(
        ["cluster", "in.npy", "--noise", *(f"--{n.replace('_', '-')}=1" for n in names - {"noise"})]
    )
    assert set(estimator_parameters(arguments)) == names | {"noise"}


@pytest.mark.parametrize("options", ["rings.npy", "dense.npy --affinity precomputed"])
def test_a_picture(options, run):
    image = pytest.importorskip("matplotlib.image")
    np.save("dense.npy", np.kron(np.eye(3), np.ones((20, 20))))
    assert run(f"{options} -k 3 --plot out.png")[0] == 0
    pixels = (255 * image.imread("out.png")[..., :3]).round()
    assert all((pixels == color).all(axis=2).any() for color in cluster_colors(np.arange(3)))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("missing.npy", "missing.npy: No such file"),
        (". -o out.npy", "Is a directory"),
        ("cut.npy", "cannot read cut.npy: it is truncated"),
        ("nan.npy", "NaN"),
        ("rings.npy -k 901", "901"),
        ("rings.npy --columns w", "no column 'w'"),
        ("rings.npy --columns x y", "a list takes commas"),
        ("rings.npy --ignore-class 2", "classification"),
        ("rings.npy --ignore-class ground", "must be class numbers"),
        ("rings.npy --affinity precomputed", "square"),
        ("rings.npy --n-neighbors many", "--n-neighbors"),
        ("rings.npy nan.npy", "name the output with -o"),
        ("nan.npy -o out.ply", "PLY needs x, y and z"),
        # The input is damaged, so these show that the mistake is found before it is read.
        ("cut.npy -k 0", "n_clusters must be an integer of at least 1"),
        ("cut.npy --laplacian sym", "got 'sym'"),
        ("cut.npy --device gpu", "got 'gpu'"),
        ("cut.npy --device cuda:99", "cuda:99"),
        ("cut.npy -o cut.npy", "is the input"),
        ("cut.npy -o out.obj", "the extension must be one of"),
        ("cut.npy -o nowhere/out.npy", "cannot write nowhere/out.npy"),
        ("cut.npy --report nowhere/out.json", "cannot write nowhere/out.json"),
        ("cut.npy --report cut.npy", "two purposes"),
        ("cut.npy -o out.npy --report out.npy", "two purposes"),
        ("cut.npy --plot out.bmp", "cannot draw"),
        ("cut.npy --colors", "labels alone"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_file(command, message, run):
    Path("cut.npy").write_bytes(Path("rings.npy").read_bytes()[:-9])
    np.save("nan.npy", np.r_[np.eye(20), np.full((1, 20), np.nan)])
    status, summary, errors = run(command)
    assert status in (1, 2) and not summary
    assert errors.startswith("gpuspectral: error: ") and errors.count("\n") == 1 and message in errors
    assert sorted(os.listdir()) == ["cut.npy", "nan.npy", "rings.npy"]


def test_the_traceback_is_there_on_request(run):
    with pytest.raises(FileNotFoundError):
        run("missing.npy --traceback")


def test_a_warning_is_one_line(run):
    status, _, errors = run("rings.npy -k 3 --radius 2")
    assert (status, errors.count("\n")) == (0, 1) and errors.startswith("gpuspectral: warning: radius")


def test_an_interruption_leaves_no_file(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(SpectralClustering, "fit", interrupt)
    assert run("rings.npy --report out.json") == (130, {}, "gpuspectral: interrupted\n")
    assert os.listdir() == ["rings.npy"]


def test_a_name_in_a_file_cannot_drive_the_terminal(run):
    np.savetxt("t.csv", RINGS, delimiter=",", header="a\x1b[2J,b", comments="")
    assert run("t.csv -k 3")[1]["columns"] == "a\\x1b[2J, b"


@pytest.mark.cuda
@pytest.mark.parametrize(("count", "stage"), [("3", "eigenvectors"), ("300", "tree"), ("auto", "tree")])
def test_kernels_start_compiling_before_the_file_is_read(run, monkeypatch, count, stage):
    started = []
    monkeypatch.setattr("gpuspectral.backends.cuda.backend.compile_ahead", lambda _, one: started.append(one))
    Path("broken.npy").write_bytes(b"no array")
    assert run(f"broken.npy -k {count} --device auto")[0] == 1 and started == ["graph", stage]
