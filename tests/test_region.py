"""Choosing the part of a scan, and the network's probabilities."""

import csv
import json

import nibabel as nib
import numpy as np
import pytest
from helpers import ball, dice, image_of, load, radius_from_axis, run_bundle, save
from hypothesis import given
from hypothesis import strategies as st

from custom_nets import LithosegError, segment_core
from custom_nets.cli import main
from custom_nets.io.volumes import Stream
from custom_nets.io.volumes.crop import Crop
from custom_nets.options.values import as_crop

SHAPE = (80, 72, 56)
RADIUS = radius_from_axis(SHAPE)
VUG, OTHER = ball(SHAPE, (44, 30, 30), 6), ball(SHAPE, (20, 44, 10), 5)
IMAGE = image_of((RADIUS < 32) & ~VUG & ~OTHER)
AFFINE = np.array([[0.5, 0, 0, 7], [0, 0.5, 0, -3], [0, 0, 0.5, 11], [0, 0, 0, 1]])


@pytest.fixture
def scan(tmp_path):
    return save(tmp_path / "s.nii.gz", IMAGE, AFFINE)


def run(*words):
    main([str(word) for word in words])


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(5, 9)), min_size=3, max_size=3), st.integers(1, 5), st.booleans()
)
def test_a_cropped_stream_gives_the_arrays_box(ranges, run_length, seekable):
    data = np.arange(9**3).reshape(9, 9, 9)

    def runs(first):
        return (data.T[z : z + run_length] for z in range(first, 9, run_length))

    crop = Crop(tuple(slice(*both) for both in ranges), data.shape)
    cut = crop.cut(Stream(None, data.shape, data.dtype, runs, seekable))
    assert np.array_equal(cut[:, :, -1:], data[crop.box][:, :, -1:]) and np.array_equal(cut[:, :, :], data[crop.box])
    slices = crop.placed_slices(np.split(data[crop.box], crop.shape[2], 2))
    assert np.array_equal(np.concatenate(list(slices), 2), crop.placed(data[crop.box]))


@pytest.mark.parametrize("typed", ["3:9,:,5:", " [3-9, :, 5:] ", np.s_[3:9, :, 5:], [(3, 9), (0, None), (5, None)]])
def test_a_crop_may_be_written_in_several_ways(typed):
    assert as_crop("crop", typed) == ((3, 9), (0, None), (5, None))


def test_a_crops_results_keep_their_place_in_the_scan(scan, tmp_path):
    run("core", scan, "--out", tmp_path / "a", "--crop", "28:60,16:48,18:", "--voxel_size", 0.5, "--mesh")
    mask = nib.load(tmp_path / "a" / "s_seg.nii.gz")
    assert np.allclose(mask.affine, AFFINE) and dice(np.asarray(mask.dataobj), VUG) > 0.9
    summary = json.loads((tmp_path / "a" / "s_summary.json").read_text())
    assert summary["porosity"] == pytest.approx(VUG.sum() / (32 * 32 * 38), rel=0.1)
    assert summary["crop"] == "28:60,16:48,18:56" and summary["shape"] == list(SHAPE)
    void = next(csv.DictReader((tmp_path / "a" / "s_voids.csv").read_text().splitlines()))
    assert [float(void[f"{axis}_mm"]) for axis in "xyz"] == pytest.approx([22, 15, 15], abs=0.2)
    run_bundle("inference", dataset_dir=scan, output_dir=tmp_path / "b", crop="28:60,16:48,18:")
    assert np.array_equal(load(tmp_path / "b" / "s_seg.nii.gz"), mask.dataobj)
    found = segment_core(IMAGE, crop=np.s_[28:60, 16:48, 18:])
    assert np.array_equal(found.mask, mask.dataobj)
    assert found.profile["slice"][np.nanargmax(found.profile["porosity"][:32])] == pytest.approx(44, abs=1)


def test_a_mask_of_the_sample_is_followed_to_the_voxel(scan, tmp_path):
    sample = ball(SHAPE, (42, 32, 30), 17)
    given_mask = save(tmp_path / "part.nii", sample * np.uint8(255), AFFINE)
    found = segment_core(scan, sample=given_mask)
    assert np.array_equal(found.sample, sample) and dice(found.mask, VUG) > 0.9
    assert found.summary["sample"] == "mask"
    assert np.array_equal(segment_core(IMAGE, sample=sample).mask, found.mask)


@pytest.mark.parametrize("slice_mm", [0.5, 3])
def test_the_rim_is_left_out(slice_mm):
    sample = segment_core(IMAGE, rim_mm=4, voxel_size_mm=(0.5, 0.5, slice_mm)).sample
    assert sample[RADIUS < 23].all() and not sample[RADIUS > 25].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": "0:90,:,:"}, "80 voxels along x"),
        ({"crop": "0:10,0:10"}, "X0:X1,Y0:Y1,Z0:Z1"),
        ({"rim_mm": 1}, "add voxel_size_mm"),
        ({"rim_mm": 50, "voxel_size_mm": 0.5}, "leaves nothing"),
        ({"rim_mm": 1, "voxel_size_mm": 0.5, "sample": "box"}, "use crop"),
        ({"top_m": 100}, "add voxel_size_mm"),
        ({"sample": np.zeros(SHAPE, bool)}, "is empty"),
        ({"sample": np.ones((3, 3, 3), bool)}, "same grid"),
        ({"sample": "bax"}, "give auto, box"),
        ({"measured_porosity": 140}, "such as 0.18"),
    ],
)
def test_a_region_that_cannot_be_is_refused(options, message):
    with pytest.raises(LithosegError, match=message):
        segment_core(IMAGE, **options)


def test_a_scan_with_bright_padding_gets_its_preview(tmp_path):
    run("core", save(tmp_path / "s.nii", np.where(RADIUS < 32, IMAGE, 60000)), "--out", tmp_path, "--report", False)
    assert (tmp_path / "s_preview.png").exists() and dice(load(tmp_path / "s_seg.nii.gz"), VUG | OTHER) > 0.9


def test_a_measured_porosity_is_not_silently_ignored(scan, tmp_path):
    with pytest.raises(SystemExit, match="add --report true"):
        run_bundle("inference", dataset_dir=scan, output_dir=tmp_path, measured_porosity="18%")


@pytest.mark.parametrize("report", [True, False])
def test_the_probabilities_are_those_of_the_mask(scan, tmp_path, report):
    run("core", scan, "--out", tmp_path, "--probability", "--report", report, "--crop", ":,:,4:50")
    probability = load(tmp_path / "s_probability.nii.gz")
    assert np.array_equal(probability > 0.5, load(tmp_path / "s_seg.nii.gz"))
    assert probability.dtype == np.float32 and probability.max() <= 1 and len(np.unique(probability)) > 50
    assert not probability[RADIUS > 34].any()
    run("core", tmp_path, "--out", tmp_path / "again", "--report", False)  # It takes no result for a scan.
    assert [path.name for path in (tmp_path / "again").glob("*.gz")] == ["s_seg.nii.gz"]
    assert np.array_equal(segment_core(scan, probability=True, crop=":,:,4:50").probability, probability)
