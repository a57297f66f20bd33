"""DICOM beyond a plain series: frames in one file, rounded positions, and compression."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from test_volume_formats import DATA, mask_of, refused, write_dicom, write_itk
from test_volume_geometry import check_overlay

from custom_nets.io.volumes import check_same_grid, open_volume, read_volume

ENCODERS = {
    uid.JPEGLosslessSV1: lambda layer: imagecodecs.jpeg8_encode(layer.view("u2"), lossless=True, bitspersample=16),
    uid.JPEGLSLossless: lambda layer: imagecodecs.jpegls_encode(layer.view("u2")),
    uid.JPEG2000Lossless: lambda layer: imagecodecs.jpeg2k_encode(layer, level=0, codecformat="j2k"),
}


def item(**tags):
    image = pydicom.Dataset()
    image.update(tags)
    return [image]


def write_frames(path, data=DATA, syntax=None, **tags):
    (image,) = item(**{"SOPClassUID": uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage} | tags)
    image.set_pixel_data(frames := np.ascontiguousarray(data.T), "MONOCHROME2", 16)
    if syntax:
        image.PixelData = pydicom.encaps.encapsulate([bytes(ENCODERS[syntax](one)) for one in frames], has_bot=False)
        image["PixelData"].VR, image.file_meta.TransferSyntaxUID = "OB", syntax
    image.save_as(path, enforce_file_format=True)
    return path


def write_enhanced(path, order=range(7), heights=range(7), slopes=(1,) * 7):
    """Its Slice Thickness is not the distance between its frames."""
    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.3, 0.2], SliceThickness=2),
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
    )
    own = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[4, 5, heights[z] / 2]),
            PixelValueTransformationSequence=item(RescaleSlope=slopes[z], RescaleIntercept=0),
        )[0]
        for z in order
    ]
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": own}
    return write_frames(path, DATA[..., list(order)], SOPClassUID=uid.EnhancedCTImageStorage, **groups)


@settings(max_examples=15)
@given(st.permutations(range(7)).filter(lambda order: order != sorted(order)[::-1]), st.sampled_from([1, 2, 0.25]))
def test_frames_are_ordered_by_position_and_rescaled_each(tmp_path_factory, order, slope):
    slopes = [1, slope, 3, 1, 1, slope, 1]
    volume = read_volume(write_enhanced(tmp_path_factory.mktemp("a") / "a.dcm", order, slopes=slopes))
    assert np.array_equal(volume.data, DATA * slopes) and volume.spacing_mm == pytest.approx((0.2, 0.3, 0.5))


@pytest.mark.parametrize("sign", [1, -1])
def test_frames_in_order_stay_as_a_viewer_shows_them(tmp_path, sign):
    volume = read_volume(path := write_enhanced(tmp_path / "a.dcm", range(7)[::sign]))
    check_overlay(volume, path, tmp_path)
    assert volume.spacing_mm == pytest.approx((0.2, 0.3, 0.5))


def test_a_gap_between_frames_is_named(tmp_path):
    refused(write_enhanced(tmp_path / "a.dcm", heights=[0, 1, 2, 6, 7, 8, 9]), "frame 3 and frame 4 are 2 mm apart")


@pytest.mark.parametrize("tags", [{"SliceThickness": 0.05}, {"SliceThickness": 2, "SpacingBetweenSlices": 0.05}])
def test_frames_without_positions_have_the_size_that_the_tags_give(tmp_path, tags):
    volume = read_volume(write_frames(tmp_path / "a.dcm", PixelSpacing=[0.03, 0.02], **tags))
    for one in (volume, read_volume(mask_of(volume, tmp_path / "m.nii"))):
        assert one.spacing_mm == pytest.approx((0.02, 0.03, 0.05))
    check_same_grid(volume, read_volume(write_itk(tmp_path / "drawn.nii")))


def test_a_size_that_the_tags_lack_is_unknown(tmp_path):
    flat = read_volume(write_frames(tmp_path / "a.dcm", PixelSpacing=[0.03, 0.02]))
    assert flat.spacing_mm is None and "neither its frames' positions" in flat.notes[0]
    for path in (write_frames(tmp_path / "b.dcm", SliceThickness=0.05), write_itk(tmp_path / "c.dcm")):
        assert read_volume(path).spacing_mm is None


def test_slice_location_serves_without_positions(tmp_path):
    def change(z, image):
        del image.ImagePositionPatient, image.ImageOrientationPatient
        image.SliceLocation = -z / 4

    volume = read_volume(write_dicom(tmp_path, change=change))
    assert np.array_equal(volume.data, DATA[..., ::-1]) and volume.spacing_mm == pytest.approx((0.2, 0.3, 0.25))


def write_rounded(folder, step, first=0, **tags):
    def change(z, image):
        image.ImagePositionPatient, image.InstanceNumber = [0, 0, f"{first + z * step:.2f}"], z + 1

    return write_dicom(folder, np.tile(DATA, 3), change=change, **tags)


@settings(max_examples=15)
@given(st.sampled_from([0.025, 0.0137, 0.0537, 0.625, 0.004]), st.sampled_from([1, -1]), st.floats(-50, 50))
def test_rounded_positions_give_the_true_step_and_still_show_a_gap(tmp_path_factory, step, sign, first):
    folder = write_rounded(tmp_path_factory.mktemp("a"), sign * step, first, SliceThickness=step)
    volume = read_volume(folder)
    assert np.array_equal(volume.data, np.tile(DATA, 3)[..., ::sign]) and volume.spacing_mm[2] == pytest.approx(step)
    (folder / "IM9").unlink()
    refused(folder, "mm apart|one position")


def test_rounded_positions_alone_give_their_mean_step(tmp_path):
    assert read_volume(write_rounded(tmp_path, 0.025)).spacing_mm == pytest.approx((0.2, 0.3, 0.025))


@pytest.mark.parametrize("syntax", [None, *ENCODERS])
def test_frames_are_decoded_one_at_a_time_and_never_filled_in(tmp_path, syntax):
    data = np.tile(DATA.astype(np.int16) - 2000, (4, 4, 1))
    path = write_frames(tmp_path / "a.dcm", data, syntax)
    stream = open_volume(path).data
    assert np.array_equal(next(stream.runs(4)), data.T[4:5]) and np.array_equal(stream, data)
    path.write_bytes(path.read_bytes()[:-30])
    refused(path, "truncated")


@pytest.mark.parametrize(("signed", "white"), [(0, 4095), (1, -1)])
def test_monochrome1_is_read_as_it_looks_whatever_the_unused_bits_hold(tmp_path, signed, white):
    greys = DATA.astype(np.int16) - 2000 * signed
    stored = (white - greys).view(np.uint16) & 0xFFF | 0x5000
    tags = {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "HighBit": 11, "PixelRepresentation": signed}
    assert np.array_equal(read_volume(write_dicom(tmp_path, stored, step=(0, 0, 1), **tags)).data, greys)
