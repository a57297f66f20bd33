"""Which voxel sizes are believed, what scanners' side-files add, and what the user is told."""

import json
import logging

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from helpers import vuggy_cube
from hypothesis import given
from hypothesis import strategies as st
from test_volume_formats import DATA, IMAGEJ, mask_of, refused, write_itk, write_slices, write_tiff
from test_volume_geometry import check_overlay, nrrd

from custom_nets import measure_core, segment_core
from custom_nets.cli import main
from custom_nets.io.volumes import RawLayout, check_same_grid, read_volume, with_voxel_size
from custom_nets.pipelines.destination import source_of

SKYSCAN = """[System]
Camera Pixel Size (um)=7.4
[Acquisition]
Image Pixel Size (um)=12.5
Filter=Al 100% 25µm
[Reconstruction]
Output Directory=D:\\plug
Section to Section Step=1
Sections Count=7
Result Image Width (pixels)=9
Result Image Height (pixels)=8
Pixel Size (um)=25.0
"""
NIKON = "[XTekCT]\nVoxelsX=9\nVoxelsY=8\nVoxelsZ=7\nVoxelSizeX=0.025\nVoxelSizeY=0.025\nVoxelSizeZ=0.025\nUnits=mm\n"
GE = "[Geometry]\nVoxelSizeX=0.01\n[VolumeData]\nVolume_SizeX=9\nVolume_SizeY=8\nVolume_SizeZ=7\nVoxelSizeRec=0.025\n"
SIDE_FILES = {"plug_rec.log": SKYSCAN, "plug.xtekct": NIKON, "plug.pcr": GE}


def write_nifti(path, affine, pixdim):
    image = nib.Nifti1Image(DATA, np.diag([affine] * 3 + [1]))
    image.header.set_zooms([pixdim] * 3)
    image.header.set_xyzt_units("mm")
    nib.save(image, path)
    return path


def check_size(volume, spacing_mm, folder, note=""):
    """The masks of `volume` give what it gives, in every format."""
    masks = [
        read_volume(mask_of(volume, folder / f"{volume.path.name}_seg.{suffix}")) for suffix in ("nii", "tif", "zarr")
    ]
    for one in (volume, *masks):
        assert one.spacing_mm == (spacing_mm and pytest.approx(spacing_mm))
        check_same_grid(volume, one)
    assert note in volume.size_note


@pytest.mark.parametrize(("affine", "pixdim"), [(1, 0.05), (0.05, 1), (0.05, 0.05)])
def test_a_nifti_s_size_is_in_its_affine_or_its_pixdim(tmp_path, affine, pixdim):
    check_size(volume := read_volume(path := write_nifti(tmp_path / "a.nii", affine, pixdim)), (0.05,) * 3, tmp_path)
    check_overlay(volume, path, tmp_path)
    SimpleITK.WriteImage(SimpleITK.ReadImage(path), tmp_path / "drawn.nii")
    check_same_grid(volume, read_volume(tmp_path / "drawn.nii"))


def test_a_nifti_with_two_sizes_has_none(tmp_path):
    check_size(read_volume(write_nifti(tmp_path / "a.nii", 0.1, 0.05)), None, tmp_path, "two voxel sizes")


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".nrrd", ".dcm"])
@pytest.mark.parametrize(
    ("spacing", "note"),
    [
        ((1, 1, 1), "know no size"),
        ((0.02, 0.02, 1), "know no size"),
        ((25.4 / 72, 25.4 / 72, 1), "know no size"),
        ((5.345,) * 3, "another unit"),
        ((2e-5,) * 3, "another unit"),
        ((0.25, 0.25, 1), ""),
        ((0.2, 0.2, 10), ""),
    ],
)
def test_defaults_and_other_units_are_not_taken_for_millimetres(tmp_path, suffix, spacing, note):
    volume = read_volume(write_itk(tmp_path / f"a{suffix}", DATA, spacing))
    check_size(volume, None if note else spacing, tmp_path, note)


def test_no_scan_is_metres_wide(tmp_path):
    for path in (
        write_itk(tmp_path / "a.mha", np.zeros((500, 500, 2), np.uint8), (1.5,) * 3),
        nrrd(tmp_path / "a.nrrd", 'spacings: 20 30 50\nunits: "m" "m" "m"'),
        write_tiff(tmp_path / "a.tif", **IMAGEJ | {"metadata": {"unit": "cm", "spacing": 50}}),
        write_nifti(tmp_path / "a.nii", 100, 100),
    ):
        volume = read_volume(path)
        assert volume.spacing_mm is None and "mm wide" in volume.size_note


def test_one_millimetre_that_was_stated_or_given_stays(tmp_path):
    stated = read_volume(nrrd(tmp_path / "a.nrrd", 'spacings: 1 1 1\nunits: "mm" "mm" "mm"'))
    check_size(stated, (1, 1, 1), tmp_path)
    check_size(with_voxel_size(read_volume(write_tiff(tmp_path / "a.tif")), (1, 1, 1)), (1, 1, 1), tmp_path)


@given(
    st.sampled_from(list(SIDE_FILES)),
    st.sampled_from(["plug_rec", "."]),
    st.sampled_from(["\n", "\r\n", "\n\n  ", "\nremark\n "]),
    st.sampled_from(["=", " = "]),
    st.sampled_from(".,"),
    st.sampled_from(["cp1252", "utf-8-sig"]),
)
def test_a_side_file_gives_the_size_of_slices(tmp_path_factory, name, place, end, equals, point, encoding):
    folder = write_slices(tmp_path_factory.mktemp("scan") / "plug_rec")
    text = SIDE_FILES[name].replace("\n", end).replace("=", equals).replace(".", point)
    (folder.parent / place / name).write_bytes(text.encode(encoding))
    volume = read_volume(folder)
    assert volume.spacing_mm == pytest.approx((0.025,) * 3) and volume.notes == [f"The voxel size is from {name}."]


@given(st.sampled_from(list(SIDE_FILES)), st.integers(0, 250), st.text("[]=\n 0-.nax", max_size=6))
def test_a_damaged_side_file_never_stops_a_scan(tmp_path_factory, name, at, damage):
    folder = write_slices(tmp_path_factory.mktemp("scan") / "plug")
    (folder / name).write_text(SIDE_FILES[name][:at] + damage + SIDE_FILES[name][at + 1 :], "utf-8")
    assert np.array_equal(read_volume(folder).data, DATA)


@pytest.mark.parametrize(("stated", "numbered", "depth"), [(1, 50, 1.25), (4, 4, 0.1), (4, 1, 0.1)])
def test_slices_that_skip_sections_are_further_apart(tmp_path, stated, numbered, depth):
    folder = write_slices(tmp_path / "plug", numbers=range(0, 7 * numbered, numbered))
    (folder / "plug_rec.log").write_text(SKYSCAN.replace("Step=1", f"Step={stated}"), "cp1252")
    check_size(read_volume(folder), (0.025, 0.025, depth), tmp_path)


def test_the_calibration_of_slices_is_not_believed_against_their_numbers_or_their_scanner(tmp_path):
    for z in range(7):
        for step in (1, 50):
            write_tiff(tmp_path / f"by{step}" / f"{z * step}.tif", DATA[..., z : z + 1], **IMAGEJ)
    assert read_volume(tmp_path / "by1").spacing_mm == pytest.approx((0.02, 0.03, 0.05))
    assert read_volume(tmp_path / "by50").spacing_mm is None
    (tmp_path / "by1/plug.pcr").write_text(GE)
    check_size(read_volume(tmp_path / "by1"), None, tmp_path, "0.025 x 0.025 x 0.025 mm in plug.pcr and 0.02 x")


def test_a_side_file_is_not_applied_to_resized_slices(tmp_path):
    folder = write_slices(tmp_path / "plug", DATA[::2, ::2])
    (folder / "plug.xtekct").write_text(NIKON)
    check_size(read_volume(folder), None, tmp_path, "slices of 9 x 8")


@pytest.mark.parametrize("dtype", ["u1", "<u2", "<f4"])
def test_a_raw_volume_takes_its_own_side_file(tmp_path, dtype):
    for name in ("plug", "plug_fine", "plug2"):
        DATA.astype(dtype).T.tofile(tmp_path / f"{name}.vol")
    (tmp_path / "plug.pcr").write_text(GE)
    (tmp_path / "plug_fine.xtekct").write_text(NIKON.replace("0.025", "10").replace("mm", "um"))
    layout = RawLayout(DATA.shape, np.dtype(dtype))
    for name, step in (("plug", 0.025), ("plug_fine", 0.01)):
        for raw in (layout, None):
            volume = read_volume(tmp_path / f"{name}.vol", raw=raw)
            assert np.array_equal(volume.data, DATA.astype(dtype)) and volume.spacing_mm == pytest.approx((step,) * 3)
    assert read_volume(tmp_path / "plug2.vol", raw=layout).spacing_mm is None
    refused(tmp_path / "plug2.vol", "--shape")


def test_a_changed_side_file_renews_the_results(tmp_path):
    DATA.T.tofile(tmp_path / "plug.vol")
    for scan in (tmp_path / "plug.vol", write_slices(tmp_path / "plug")):
        contents = set()
        for text in ("", GE, GE.replace("0.025", "0.05")):
            (tmp_path / "plug.pcr").write_text(text)
            contents.add(source_of(scan).content)
        assert len(contents) == 3


def test_notes_reach_the_console_the_summary_and_the_report(tmp_path, monkeypatch):
    image, voids = vuggy_cube((28, 26, 24))
    scan, mask = write_itk(tmp_path / "a.mha", image, (5.345,) * 3), write_itk(tmp_path / "m.nii", voids.view("u1"))
    (note,), said = read_volume(scan).notes, []
    monkeypatch.setattr(logging.Logger, "info", lambda _, text, *values: said.append(text % values))
    for report in ("false", "true"):
        main(["core", str(scan), "--out", str(tmp_path / report), "--report", report])
    assert (
        said.count(f"a: {note}") == 2 and note in json.loads((tmp_path / "true/a_summary.json").read_bytes())["notes"]
    )
    assert "may be in another unit" in (tmp_path / "true/a_report.html").read_text("utf-8")
    assert note not in segment_core(scan, voxel_size_mm=0.005345).summary["notes"]
    assert "know no size" in measure_core(mask).summary["notes"][0]
    assert "know no size" not in str(measure_core(mask, voxel_size_mm=1).summary["notes"])
