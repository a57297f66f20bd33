import gzip
import pickle

import nibabel as nib
import numpy as np
import pytest
import torch
from helpers import save
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from custom_nets.io.checkpoint import dump_model, load_model
from custom_nets.io.datasets import find_pairs, find_scans
from custom_nets.io.labels import LabelCoding, label_values, read_mask
from custom_nets.io.volumes import Volume, check_same_grid, read_volume, write_volume
from custom_nets.options.values import as_flag, as_size, as_spacing
from custom_nets.utils.conventions import LithosegError

DATA = np.random.default_rng(0).integers(0, 100, (9, 8, 7))
OBLIQUE = np.array([[0, -30, 0, 11], [24, 0, 30, -7], [-18, 0, 40, 3], [0, 0, 0, 1.0]])


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("name", ["a.nii", "ä b.nii.gz", "A.NII.GZ"])
@pytest.mark.parametrize(("dtype", "shape"), [("u1", (9, 8, 7)), (">i2", (9, 8, 7, 1)), ("f4", (72, 7))])
def test_a_mask_keeps_the_grid_of_its_scan(tmp_path, kind, name, dtype, shape):
    image = kind(DATA.reshape(shape), OBLIQUE, kind.header_class(endianness=">" if ">" in dtype else "<"), dtype=dtype)
    image.header.set_xyzt_units("micron")
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"scanner notes"))
    nib.save(image, tmp_path / name)
    volume = read_volume(tmp_path / name)
    assert volume.data.dtype == np.dtype(dtype).newbyteorder("=")
    assert np.array_equal(volume.data.reshape(shape), DATA.reshape(shape))
    assert volume.spacing_mm[:2] == pytest.approx((0.03, 0.03))

    write_volume(tmp_path / "mask.nii.gz", np.array_split(volume.data > 50, 3, axis=2), volume.header)
    mask = nib.load(tmp_path / "mask.nii.gz")
    assert np.array_equal(mask.dataobj, DATA.reshape(shape) > 50) and mask.get_data_dtype() == np.uint8
    assert np.array_equal(mask.affine, OBLIQUE) and mask.header.get_xyzt_units()[0] == "micron"


@pytest.mark.filterwarnings("ignore:builtin type")
def test_itk_lays_the_mask_over_its_scan(tmp_path):
    import itk

    volume = read_volume(save(tmp_path / "scan.nii.gz", DATA.astype(np.uint8), OBLIQUE))
    write_volume(tmp_path / "mask.nii.gz", [volume.data > 50], volume.header)

    def geometry(name):
        reader = itk.NiftiImageIO.New(FileName=str(tmp_path / name))
        reader.ReadImageInformation()
        return [(reader.GetOrigin(i), reader.GetSpacing(i), reader.GetDirection(i)) for i in range(3)]

    assert geometry("mask.nii.gz") == geometry("scan.nii.gz")


def test_a_negative_slope_turns_the_grey_levels(tmp_path):
    image = nib.Nifti1Image(DATA.astype(np.int16), np.eye(4))
    image.header.set_slope_inter(-2, 5)
    nib.save(image, tmp_path / "a.nii")
    assert np.array_equal(read_volume(tmp_path / "a.nii").data, 5 - 2 * DATA)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9995])
def test_truncated_files_are_named(tmp_path, name, kept):
    path = save(tmp_path / name, np.random.default_rng(0).random((20, 20, 9), np.float32))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(LithosegError, match=f"{name}: truncated"):
        read_volume(path)


def test_a_flipped_bit_is_caught(tmp_path):
    content = bytearray(gzip.compress(save(tmp_path / "a.nii", np.ones((64, 64, 64), np.uint8)).read_bytes(), 0))
    content[-100] ^= 1
    (tmp_path / "b.nii.gz").write_bytes(content)
    with pytest.raises(LithosegError, match="unreadable"):
        read_volume(tmp_path / "b.nii.gz")


@pytest.mark.parametrize(("shape", "cause"), [((30000,) * 3, "past the limit"), ((4, 4, 4, 2), "one volume")])
def test_headers_are_checked_before_the_data(tmp_path, shape, cause):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    with (tmp_path / "a.nii").open("wb") as file:
        header.write_to(file)
    with pytest.raises(LithosegError, match=cause):
        read_volume(tmp_path / "a.nii")


@pytest.mark.parametrize("change", [np.diag([1, 1, 2, 1]), np.diag([-1, 1, 1, 1]), np.eye(4) + np.eye(4, k=3)])
def test_grids_must_agree_however_small_the_voxels(tmp_path, change):
    affine = np.diag([1e-5, 1e-5, 1e-5, 1])
    one, same, other = (
        read_volume(save(tmp_path / f"{i}.nii", DATA.astype(np.uint8), grid))
        for i, grid in enumerate([affine, affine * (1 + 1e-6), affine @ change])
    )
    check_same_grid(one, same)
    with pytest.raises(LithosegError, match="same grid"):
        check_same_grid(one, other)


@pytest.mark.parametrize(("rock", "void", "ignored"), [(0, 1, 2), (0, 255, 128), (1, 2, 0)])
def test_the_higher_of_two_values_is_void(tmp_path, rock, void, ignored):
    path = save(tmp_path / "a.nii", np.array([rock, void, ignored, rock], np.uint8).reshape(2, 2, 1))
    assert read_mask(path, ignored).data.ravel().tolist() == [0, 1, -1, 0]
    with pytest.raises(LithosegError, match=", ".join(map(str, sorted([rock, void, ignored])))):
        read_mask(path)


def test_values_are_decided_over_the_data_set():
    assert LabelCoding.decide({"a": {1}, "b": {1, 2}}).void == 2
    with pytest.raises(LithosegError, match="b: its values are 0, 255, but other labels have 0, 1"):
        LabelCoding.decide({"a": {0, 1}, "b": {0, 255}})


@given(arrays(np.int16, st.tuples(*[st.integers(1, 5)] * 3), elements=st.sampled_from([-3, 0, 7])))
def test_label_values_are_the_unique_values(data):
    assert label_values(Volume("a", data, None), ignored=7) == set(np.unique(data)) - {7}


def test_folders_as_people_keep_them(tmp_path):
    for name in ["imagesTr/a_0000.nii.gz", "imagesTr/._a.nii.gz", "imagesTr/notes.txt", "LabelsTr/a.nii"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_pairs(tmp_path) == {"a_0000": (tmp_path / "imagesTr/a_0000.nii.gz", tmp_path / "LabelsTr/a.nii")}
    (tmp_path / "imagesTr/a_0000_seg.nii.gz").touch()
    assert list(find_scans([tmp_path])) == ["a_0000"]
    (tmp_path / "imagesTr/A_0000.nii").touch()
    with pytest.raises(LithosegError, match="same name"):
        find_scans([tmp_path])


def test_options_as_people_type_them():
    assert [as_flag("amp", word) for word in ("false", "FALSE", False, 0, "True")] == [False] * 4 + [True]
    assert as_size("size", "4, 5,6") == (4, 5, 6) and as_size("size", 4) == (4, 4, 4)
    for bad in ("0,05", "nan", -1, True):
        with pytest.raises(LithosegError, match="--voxel_size"):
            as_spacing("voxel_size", bad)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_runs_no_code(tmp_path):
    (tmp_path / "model.pt").write_bytes(pickle.dumps(Touches(tmp_path / "ran"), protocol=2))
    with pytest.raises(LithosegError, match="more than plain weights"):
        load_model(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: state.popitem(), "do not fit"),
        (lambda state: state._metadata["lithoseg"]["network"].update(head_features=[8]), "do not fit"),
        (lambda state: state._metadata.pop("lithoseg"), "not a lithoseg checkpoint"),
        (lambda state: state._metadata["lithoseg"].update(format=99), "upgrade lithoseg"),
        (lambda state: next(iter(state.values())).fill_(torch.nan), "not finite"),
    ],
)
def test_a_checkpoint_loads_whole_or_not_at_all(tmp_path, shipped, spoil, cause):
    (tmp_path / "model.pt").write_bytes(dump_model(shipped))
    state = torch.load(tmp_path / "model.pt", weights_only=True)
    torch.testing.assert_close(state, load_model(tmp_path / "model.pt").network.state_dict())
    spoil(state)
    torch.save(state, tmp_path / "model.pt")
    with pytest.raises(LithosegError, match=cause):
        load_model(tmp_path / "model.pt")


def test_spacing_and_grids_follow_the_affine_and_its_unit(tmp_path):
    def volume(name, step, unit):
        image = nib.Nifti1Image(DATA.astype(np.uint8), None)
        image.header.set_sform(np.diag([step, step, step, 1]), code=1)
        image.header.set_xyzt_units(unit)
        nib.save(image, tmp_path / name)
        return read_volume(tmp_path / name)

    mm = volume("a.nii", 0.05, "mm")
    assert mm.spacing_mm == pytest.approx([0.05] * 3)
    check_same_grid(mm, volume("b.nii", 50, "micron"))
    with pytest.raises(LithosegError, match="same grid"):
        check_same_grid(mm, volume("c.nii", 0.05, "micron"))
    assert volume("d.nii", 0.05, "unknown").spacing_mm is None
