"""Bare float32 records, whose width no header gives."""

import numpy as np
import pytest

from gpuspectral import files

RNG = np.random.default_rng(0)
POINTS = (RNG.normal(0, [20, 20, 1], (240, 3))).astype("<f4")
KITTI = np.c_[POINTS, RNG.random(240)].astype("<f4")
NUSCENES = np.c_[POINTS, RNG.integers(0, 255, 240), np.arange(240) % 32].astype("<f4")
OTHERS = [
    POINTS,
    abs(POINTS),
    RNG.random((240, 3)),
    *(np.c_[POINTS, RNG.random((240, n))] for n in (3, 4, 5, 9)),
]


@pytest.mark.parametrize(("name", "frame"), [("a.bin", KITTI), ("a.pcd.bin", NUSCENES), ("a.bin", NUSCENES)])
def test_a_frame_or_a_map_is_given_no_sensor(name, frame, load):
    cloud = load(name, frame.tobytes())
    np.testing.assert_array_equal(files.select(cloud).X, POINTS)
    np.testing.assert_array_equal(cloud.intensity, frame[:, 3])
    assert cloud.viewpoint is None


@pytest.mark.parametrize("records", OTHERS)
def test_another_width_must_be_given(records, load, tmp_path):
    records = records.astype("<f4")
    with pytest.raises(ValueError, match="--bin-width"):
        load("a.bin", records.tobytes())
    cloud = files.read(tmp_path / "a.bin", bin_width=records.shape[1])
    np.testing.assert_array_equal(np.column_stack(list(cloud.fields.values())), records)


@pytest.mark.parametrize(
    "data", [KITTI.tobytes()[:-3], KITTI.tobytes()[:-4], KITTI.astype("f8").tobytes(), b"ab"]
)
def test_other_bytes_are_not_taken_for_a_frame(data, load):
    with pytest.raises(ValueError, match="--bin-width"):
        load("a.bin", data)
