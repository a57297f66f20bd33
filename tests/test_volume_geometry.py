import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK
from helpers import save
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from test_volume_formats import DATA, IMAGEJ, mask_of, write_dicom, write_itk, write_slices, write_tiff

from custom_nets.io.volumes import check_same_grid, read_volume, with_voxel_size
from custom_nets.utils.conventions import LithosegError

ROTATIONS = st.tuples(*[st.integers(-180, 180)] * 3).map(lambda v: Rotation.from_euler("xyz", v, True).as_matrix())


def grid(image):
    return *image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()


def check_overlay(volume, scan, folder):
    """`scan` is what ITK reads for the volume: a file, or the files of a series."""
    mask, scan = SimpleITK.ReadImage(mask_of(volume, folder / "mask.nii.gz")), SimpleITK.ReadImage(scan)
    assert grid(mask) == pytest.approx(grid(scan), rel=1e-5, abs=1e-5)
    assert np.array_equal(SimpleITK.GetArrayFromImage(mask), SimpleITK.GetArrayFromImage(scan) > 2000)


def nrrd(path, fields):
    path.write_bytes(
        f"NRRD0005\ntype: uint16\ndimension: 3\nsizes: 9 8 7\nendian: little\nencoding: raw\n{fields}\n\n".encode()
        + DATA.tobytes("F")
    )
    return path


@given(
    st.sampled_from([".nrrd", ".nhdr", ".mha", ".mhd"]),
    st.tuples(*[st.floats(0.001, 0.9)] * 3),
    st.tuples(*[st.floats(-500, 500)] * 3),
    ROTATIONS,
    st.sampled_from([1, -1]),
)
def test_itk_lays_the_mask_over_any_grid(tmp_path_factory, suffix, spacing, origin, rotation, hand):
    folder = tmp_path_factory.mktemp("grid")
    path = write_itk(folder / f"a{suffix}", DATA, spacing, origin, rotation * [1, hand, 1])
    check_overlay(volume := read_volume(path), path, folder)
    assert volume.spacing_mm == pytest.approx(spacing)


@settings(max_examples=12)
@given(ROTATIONS, st.permutations(range(7)), st.sampled_from([0, 0.2]), st.sampled_from([0.5, -0.5]))
def test_dicom_is_ordered_by_position(tmp_path_factory, rotation, numbers, tilt, depth):
    folder = tmp_path_factory.mktemp("dicom")
    write_dicom(folder, name="{}", step=rotation @ (0, tilt, depth), axes=rotation.T[:2].ravel())
    for z, number in enumerate(numbers):
        (folder / str(z)).rename(folder / f"1.2.840.{number}")
    volume = read_volume(folder)
    assert np.array_equal(volume.data, DATA[:, :, :: int(np.sign(depth))])
    assert volume.spacing_mm == pytest.approx((0.2, 0.3, 0.5), rel=1e-4)
    check_overlay(volume, SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)), folder)


@pytest.mark.parametrize("space", ["RAS", "left-anterior-superior", "LPS", "scanner-xyz"])
@pytest.mark.parametrize(("unit", "mm"), [("µm", 1e-3), ("microns", 1e-3), ("mm", 1), ("m", 1e3), ("", 1), ("px", 0)])
def test_a_unit_that_itk_ignores_still_reaches_the_mask(tmp_path, space, unit, mm):
    x, y, z = np.divide((0.02, 0.03, 0.05), mm or 1)
    fields = f"space: {space}\nspace directions: (0,{x},0) ({y}, 0, 0) (0,0,-{z})\nspace origin: (1,2,3)\n"
    path = nrrd(tmp_path / "a.nrrd", fields + "space units:" + f' "{unit}"' * 3)
    check_overlay(volume := read_volume(path), path, tmp_path)
    mask = read_volume(tmp_path / "mask.nii.gz")
    for one in (volume, mask):
        assert one.spacing_mm == (pytest.approx((0.02, 0.03, 0.05)) if mm else None)
    SimpleITK.WriteImage(SimpleITK.ReadImage(path), tmp_path / "drawn.nii")
    for label in (mask, read_volume(tmp_path / "drawn.nii")):
        check_same_grid(volume, label)


@pytest.mark.parametrize(
    "fields",
    [
        "spacings: 0.2 0.3 -0.5",
        "spacings: 0.2 0.3 0.5\naxis mins: 1 2 3",
        "Spacings: 0.2 0.3 0.5\naxis mins: 1 2 3\ncenters: node cell node\nspacings:=7",
        "space dimension: 3\nspace directions: (0.2,0,0) (0,0.3,0) (0,0,0.5)",
    ],
)
def test_itk_lays_the_mask_over_an_nrrd_without_a_space(tmp_path, fields):
    check_overlay(volume := read_volume(path := nrrd(tmp_path / "a.nrrd", fields)), path, tmp_path)
    assert volume.spacing_mm == pytest.approx((0.2, 0.3, 0.5))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
@pytest.mark.parametrize("suffix", [".mha", ".nrrd"])
def test_every_type_that_itk_writes(tmp_path, suffix, dtype):
    data = read_volume(write_itk(tmp_path / f"a{suffix}", DATA.astype(dtype))).data
    assert data.dtype == dtype and np.array_equal(data, DATA.astype(dtype))


def test_what_is_unknown_stays_unknown(tmp_path):
    ome = {"axes": "ZYX", "PhysicalSizeX": 20, "PhysicalSizeY": 0.03, "PhysicalSizeYUnit": "mm"}
    for path in (
        write_itk(tmp_path / "a.mha"),
        write_itk(tmp_path / "a.nrrd"),
        nrrd(tmp_path / "b.nrrd", "spacings: 2 2 NaN"),
        write_tiff(tmp_path / "a.tif", resolution=(72, 72)),
        write_tiff(tmp_path / "b.tif", **IMAGEJ | {"metadata": {"unit": "um"}}),
        write_tiff(tmp_path / "c.tif", DATA[..., 0], imagej=True, resolution=(300, 300), metadata={"unit": "inch"}),
        write_tiff(tmp_path / "a.ome.tif", metadata=ome),
        write_slices(tmp_path / "slices", dpi=(96, 96)),
    ):
        volume = read_volume(path)
        assert volume.spacing_mm is None and read_volume(mask_of(volume, tmp_path / "m.nii")).spacing_mm is None
    for path in (
        nrrd(tmp_path / "b.nrrd", 'spacings: 20 30 50\nunits: "um" "um" "um"'),
        write_tiff(tmp_path / "a.tif", **IMAGEJ),
        write_tiff(tmp_path / "b.tif", **IMAGEJ | {"metadata": {"unit": "\\u00B5m", "zunit": "mm", "spacing": 0.05}}),
        write_tiff(tmp_path / "a.ome.tif", metadata=ome | {"PhysicalSizeZ": 50}),
    ):
        volume = read_volume(path)
        for one in (volume, read_volume(mask_of(volume, tmp_path / "m.nii"))):
            assert one.spacing_mm == pytest.approx((0.02, 0.03, 0.05))
    assert read_volume(nrrd(tmp_path / "b.nrrd", 'spacings: 1 1 1\nunits: "mm" "mm" "mm"')).spacing_mm == (1, 1, 1)


def test_masks_overlay_pictures_and_single_slices(tmp_path):
    layer = DATA[..., 0]
    Image.fromarray(layer.T.copy()).save(tmp_path / "a.png")
    Image.fromarray((layer.T // 16).astype(np.uint8)).save(tmp_path / "a.jpg", dpi=(72, 72))
    flat = write_itk(tmp_path / "a.mha", layer, (0.2, 0.3), (5, 6), [[0, -1], [1, 0]])
    dicom = write_dicom(tmp_path / "dicom", name="{}.dcm", SliceThickness=0.7) / "2.dcm"
    for path in (
        tmp_path / "a.png",
        tmp_path / "a.jpg",
        write_itk(tmp_path / "scaled.png", layer, (0.2, 0.35)),
        write_tiff(tmp_path / "cm.tif", resolution=(5, 8), resolutionunit="centimeter"),
        write_tiff(tmp_path / "a.tif", resolution=(72, 96)),
        flat,
        dicom,
    ):
        check_overlay(read_volume(path), path, tmp_path)
    check_overlay(read_volume(write_slices(tmp_path / "s", numbers=range(7))), sorted(tmp_path.glob("s/*")), tmp_path)
    assert read_volume(flat).spacing_mm == pytest.approx((0.2, 0.3, 0.2))
    assert read_volume(dicom).spacing_mm == pytest.approx((0.2, 0.3, 0.7))


def test_the_option_sizes_only_masks_without_a_geometry(tmp_path):
    stack = with_voxel_size(read_volume(write_tiff(tmp_path / "a.tif", **IMAGEJ)), (2, 3, 4))
    mask = SimpleITK.ReadImage(mask_of(stack, tmp_path / "m.nii"))
    assert grid(mask) == (9, 8, 7, 2, 3, 4, 0, 0, 0, *np.eye(3).ravel())
    placed = with_voxel_size(read_volume(write_itk(tmp_path / "a.mha", DATA, (0.1, 0.2, 0.3))), (2, 3, 4))
    check_overlay(placed, placed.path, tmp_path)
    assert stack.spacing_mm == placed.spacing_mm == (2, 3, 4) and with_voxel_size(placed, None) is placed

    other = read_volume(save(tmp_path / "b.nii", DATA))
    for scan in (placed, other):
        check_same_grid(scan, stack)
        check_same_grid(read_volume(tmp_path / "m.nii"), scan)
    with pytest.raises(LithosegError, match="spacing, origin or orientation"):
        check_same_grid(placed, other)
    with pytest.raises(LithosegError, match="its shape"):
        check_same_grid(placed, read_volume(write_tiff(tmp_path / "b.tif", DATA.T)))


def test_a_long_side_takes_nifti_2(tmp_path):
    data = np.resize(DATA, (2, 3, 40000))
    mask = nib.load(mask_of(read_volume(write_itk(tmp_path / "a.mha", data)), tmp_path / "m.nii.gz"))
    assert isinstance(mask, nib.Nifti2Image) and np.array_equal(mask.dataobj, data > 2000)


def test_a_real_dicom_series(real_data, tmp_path):
    folder = real_data / "core_dicom"
    volume = read_volume(folder)
    slices = [pydicom.dcmread(path).pixel_array for path in sorted(folder.glob("*.dcm"), reverse=True)]
    assert np.array_equal(volume.data.T, slices) and volume.spacing_mm == pytest.approx((0.43, 0.43, 0.5))
    check_overlay(volume, SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)), tmp_path)
