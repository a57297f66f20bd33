import gzip
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import image_of, radius_from_axis, save
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from test_volume_files import detached
from test_volume_formats import DATA, WRITERS, write_dicom, write_slices

from custom_nets.io.volumes import Stream, new_header, open_volume, stream, voxels, write_volume
from custom_nets.pipelines.suggest import choose_slices
from custom_nets.transforms import LoadCored, survey
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.prefetch import prefetched

BOXES = st.lists(st.tuples(*map(st.slices, DATA.shape)), max_size=6)
SHAPE = (48, 48, 200)
PLUG = radius_from_axis(SHAPE) < 19


@pytest.fixture(autouse=True)
def small_caches(monkeypatch):
    monkeypatch.setattr(stream, "_HELD_BYTES", 0)
    monkeypatch.setattr(voxels, "_RUN_BYTES", 300)


def counted(data, thickness=3):
    """A stream that can only start at its first slice, and how often each slice has been decoded."""
    decoded = np.zeros(data.shape[2], int)

    def runs(start):
        for z in range(0, data.shape[2], thickness):
            decoded[z : z + thickness] += 1
            if z + thickness > start:
                yield data.T[max(z, start) : z + thickness]

    return Stream(Path("scan"), data.shape, data.dtype, runs, seekable=False), decoded


def text(at, data):
    return detached(at.parent, "encoding: raw", "encoding: ascii", " ".join(map(str, data.ravel("F"))).encode())


@pytest.mark.parametrize("kind", [*WRITERS, "text"])
def test_any_boxes_in_any_order_are_those_of_the_array(tmp_path, kind):
    source = open_volume((WRITERS | {"text": text})[kind](tmp_path / "a", DATA)).data

    @settings(max_examples=12)
    @given(BOXES)
    def check(boxes):
        for box in [np.s_[:, :, 5:], *boxes]:
            values = source[box]
            assert np.array_equal(values, DATA[box]) and values.dtype == DATA.dtype and values.flags.f_contiguous
            values[:] = 0

    check()


def test_threads_share_a_stream(tmp_path):
    source = open_volume(save(tmp_path / "a.nii.gz", DATA)).data
    boxes = [np.s_[:, 2:, z : z + 2] for z in np.random.default_rng(0).integers(0, 7, 200)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(source.__getitem__, boxes), (DATA[box] for box in boxes)))


@pytest.mark.parametrize(("first", "thickness", "step"), [(0, 8, 8), (0, 64, 48), (101, 16, 16)])
def test_rising_slabs_decode_each_slice_once(first, thickness, step):
    source, decoded = counted(image := image_of(PLUG))
    for z in range(first, 200, step):
        for xs in (slice(0, 30), slice(20, 48)):
            assert np.array_equal(source[xs, :, z : z + thickness], image[xs, :, z : z + thickness])
    assert (decoded == 1).all()


@pytest.mark.parametrize(
    ("dtype", "padding", "blank", "reads"),
    [
        ("u2", None, False, 1),
        ("u2", 0, False, 1),
        ("f4", np.nan, False, 1),
        ("i4", -(10**6), False, 2),
        ("u2", 0, True, 2),
    ],
)
def test_the_survey_reads_once_unless_it_mends_and_the_sample_never(dtype, padding, blank, reads):
    image = image_of(PLUG).astype(dtype)
    measured = np.ones(SHAPE, bool)
    if padding is not None:
        image[~PLUG] = padding
    if padding:
        image[20:24, 20:23, 90:95], measured[20:24, 20:23, 90:95] = padding, False
    if blank:
        image[:, :, 60:63], measured[:, :, 60:63] = 0, False
    source, decoded = counted(image)
    scan = survey(source)
    sample = np.concatenate([scan.sample(z, z + 50)[0] for z in range(0, 200, 50)], axis=2)
    # Blank slices move the middle of the others, which is then read again.
    assert (decoded[110 * blank :] == reads).all() and decoded.max() == reads + blank
    assert scan.scaling == survey(image).scaling
    deep = radius_from_axis(SHAPE) < 16
    assert np.array_equal(sample[deep], measured[deep]) and not sample[radius_from_axis(SHAPE) > 22].any()


def test_blank_slices_repeat_their_nearest():
    image = image_of(np.ones(SHAPE))
    image[:, :, 50:90] = image[7] = 0
    zs, xs = np.r_[:50, [49] * 20, [90] * 20, 90:200], np.r_[:7, 6, 8:48]
    assert np.array_equal(survey(counted(image)[0]).source[:, 3:9, 40:100], image[xs][:, 3:9, zs[40:100]])


@pytest.mark.parametrize("axis", range(3))
def test_slices_are_suggested_in_one_read(axis):
    source, decoded = counted(image_of(PLUG))
    scan, unsure = survey(source), np.zeros(SHAPE, bool)
    unsure[24, 24, 24] = True
    assert 24 in choose_slices(scan, np.zeros(SHAPE, np.uint8), unsure, axis, 3) and (decoded == 2).all()


def test_slabs_and_sections_take_no_more_memory_in_a_longer_scan(tmp_path):
    peaks = []
    for length in (200, 2000):
        write_volume(
            tmp_path / "a.nii.gz", [np.ones((96, 96, 20))] * (length // 20), new_header((96, 96, length), (1,) * 3)
        )
        tracemalloc.start()
        source = LoadCored()({"image": tmp_path / "a.nii.gz"})["image"]
        assert sum(source[:, :, z : z + 64].sum() for z in range(0, length, 64)) == 96 * 96 * length
        assert source[5:6, :, :].all()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < 96 * 96 * 2000 / 4


def test_faults_far_into_a_scan_surface_in_the_survey_and_again_later(tmp_path):
    path = save(tmp_path / "cut.nii.gz", image_of(PLUG))
    content = gzip.compress(gzip.decompress(path.read_bytes()))
    path.write_bytes(content[:-5000])
    (tmp_path / "sum.nii.gz").write_bytes(content[:-8] + bytes(4) + content[-4:])
    Image.new("L", (4, 4)).save(write_slices(tmp_path / "odd") / "slice_10.png")
    threads = threading.active_count()
    for name, cause in (("cut.nii.gz", "truncated"), ("sum.nii.gz", "CRC"), ("odd", "slice_10.png: it is 4x4")):
        source = LoadCored()({"image": tmp_path / name})["image"]
        for read in (survey, np.asarray):
            with pytest.raises(LithosegError, match=rf"^[^\n]*{name}[^\n]*{cause}[^\n]*$"):
                read(source)
    assert threading.active_count() == threads


def test_dicom_widens_where_it_must(tmp_path):
    folder = write_dicom(
        tmp_path, step=(0, 0, 1), change=lambda z, one: one.update({"RescaleSlope": 30 if z == 4 else 2})
    )
    source = open_volume(folder).data
    assert source[:, :, :2].dtype == np.int16
    assert np.array_equal(source[:, :, 2:], DATA[:, :, 2:] * [2, 2, 30, 2, 2]) and source.dtype.itemsize == 4


def test_prefetching_keeps_order_and_passes_errors_on():
    items = prefetched(6 // n for n in (1, 2, 3, 0))
    assert [next(items) for _ in range(3)] == [6, 3, 2] and list(prefetched([])) == []
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_abandoned_prefetching_stops_at_its_depth_and_closes_its_source():
    events, threads = [], threading.active_count()

    def endless():
        try:
            for number in count():
                events.append(number)
                yield number
        finally:
            events.append("closed")

    items = prefetched(endless(), depth=2)
    assert next(items) == 0
    del items
    assert events[-1] == "closed" and len(events) <= 4 and threading.active_count() == threads
