import bz2
import gzip
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pydicom
import pytest
import tifffile
from helpers import dice, image_of, load, radius_from_axis, run_bundle, save, vuggy_cube
from PIL import Image
from test_volume_formats import DATA, WRITERS, refused, write_dicom, write_itk, write_slices, write_tiff

from custom_nets import measure_core
from custom_nets.io.labels import read_core_label, read_log_pair, read_mask
from custom_nets.io.volumes import new_header, raw, read_volume, write_volume, writing
from custom_nets.metrics import score_masks
from custom_nets.options.cores import RawOptions
from custom_nets.options.training import ScoreOptions
from custom_nets.pipelines.scoring import score_files
from custom_nets.transforms import LoadCored
from custom_nets.utils.conventions import LithosegError

BYTES = DATA.tobytes("F")
NHDR = (
    "NRRD0004\n# a comment\ntype: ushort\ndimension: 3\nsizes: 9 8 7\nendian: little\nencoding: raw\ndata file: a.raw\n"
)
MHD = "NDims = 3\nDimSize = 9 8 7\nElementType = MET_USHORT\nElementDataFile = a.raw\n"


def detached(folder, old="", new="", content=BYTES):
    """Whichever of the two headers has the text `old`, changed."""
    path, text = (folder / "a.mhd", MHD) if old in MHD else (folder / "a.nhdr", NHDR)
    path.write_text(text.replace(old, new))
    (folder / "a.raw").write_bytes(content)
    return path


def test_one_scan_in_every_format_gives_one_mask(tmp_path):
    image, voids = vuggy_cube((28, 26, 24))
    kinds = ["nifti", "nhdr", "deflated mha", "mhd", "imagej", "ome", "png slices", "tiff slices", "dicom"]
    for kind in kinds:
        WRITERS[kind](tmp_path / "scans" / kind, image)
    write_tiff(tmp_path / "scans" / "one.tif", image[..., 12])
    run_bundle("inference", dataset_dir=tmp_path / "scans", output_dir=tmp_path / "out")
    masks = [load(tmp_path / "out" / f"{kind}_seg.nii.gz") for kind in kinds]
    assert all(np.array_equal(mask, masks[0]) for mask in masks) and dice(masks[0], voids) > 0.8
    assert dice(load(tmp_path / "out" / "one_seg.nii.gz"), voids[..., 12]) > 0.8

    (tmp_path / "a.raw").write_bytes(image.astype(">u2").tobytes("F"))
    loaded = LoadCored(voxel_size="0.1,0.2,0.3", shape="28x26x24", dtype="uint16be")({"image": tmp_path / "a.raw"})
    assert np.array_equal(loaded["image"], image) and loaded["spacing_mm"] == (0.1, 0.2, 0.3) and loaded["name"] == "a"


@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_file_is_never_filled_in(tmp_path, kind, capfd, caplog):
    path = WRITERS[kind](tmp_path / "scan" / "a", DATA)
    file = (
        sorted(path.iterdir())[-1] if path.is_dir() else max(path.parent.iterdir(), key=lambda one: one.stat().st_size)
    )
    content = file.read_bytes()
    for kept in range(0, len(content), len(content) // 23):
        file.write_bytes(content[:kept])
        try:
            assert np.array_equal(read_volume(path).data, DATA), kept
        except LithosegError as error:
            assert "\n" not in str(error)
    assert capfd.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize(
    ("old", "new", "content"),
    [
        ("\n", "\r\n", BYTES),
        ("NDims", "\ufeffHeaderSize = -1\nNDims", b"junk" + BYTES),
        ("NDims", "HeaderSize = 4\nElementByteOrderMSB = True\nNDims", b"junk" + DATA.astype(">u2").tobytes("F")),
        ("NDims", "CompressedData = True\nNDims", zlib.compress(BYTES)),
        ("NDims", "CompressedData = True\nNDims", gzip.compress(BYTES)),
        ("= a.raw", "= a.raw.gz", b""),
        ("3\nDimSize = 9 8 7", "4\nDimSize = 9 8 7 1", BYTES),
        ("3\nsizes: 9 8 7", "4\nsizes: 9 8 7 1\nspace: RAS\nspace directions: (1,0,0) (0,1,0) (0,0,1) none", BYTES),
        ("little", "big", DATA.astype(">u2").tobytes("F")),
        ("encoding: raw", "encoding: gz\nline skip: 1\nbyte skip: 2", b"a line\n" + gzip.compress(b".." + BYTES)),
        ("encoding: raw", "encoding: bzip2", bz2.compress(BYTES)),
        ("encoding: raw", "encoding: ascii", " ".join(map(str, DATA.ravel("F"))).encode()),
        ("= a.raw", "= z%02d.raw 1 7 1", b""),
        (": a.raw", ": z%02d.raw 1 7 1 2", b""),
        ("= a.raw", "= LIST 2D" + "".join(f"\nz{z:02}.raw" for z in range(1, 8)), b""),
        (": a.raw", ": LIST" + "".join(f"\n./z{z:02}.raw" for z in range(1, 8)), b""),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_headers_as_people_write_them(tmp_path, old, new, content):
    for z, layer in enumerate(DATA.T, 1):
        layer.tofile(tmp_path / f"z{z:02}.raw")
    (tmp_path / "a.raw.gz").write_bytes(gzip.compress(BYTES))
    assert np.array_equal(read_volume(detached(tmp_path, old, new, content)).data, DATA)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("= 9 8 7", "= 90000 80000 70000", "past the limit"),
        (": 9 8 7", ": 90000 80000 70000", "past the limit"),
        ("= 9 8 7", "= 3000 3000 3000", "too short"),
        ("raw\ndata", "hex\ndata", "encoding"),
        ("endian: little\n", "", "byte order"),
        ("ushort", "banana", "banana"),
        ("MET_USHORT", "MET_BANANA", "MET_BANANA"),
        ("3\nsizes: 9 8 7", "4\nsizes: 2 9 8 7\nkinds: list domain domain domain", "2 channels, times or layers"),
        ("NDims", "ElementSpacing = 0,5 0,5 0,5\nNDims", "point for decimals"),
        ("NDims", "ElementSpacing = 1 1 0\nNDims", "zero"),
        ("NDims", "ElementNumberOfChannels = 3\nNDims", "3 channels"),
        ("= a.raw", "= b.raw", "'b.raw' is missing"),
        ("= a.raw", "= LIST\na.raw\na.raw", "2 data files for 7 slices"),
    ],
)
def test_bad_headers_are_named(tmp_path, capfd, old, new, cause):
    refused(detached(tmp_path, old, new), cause)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mark", "=:")
@pytest.mark.parametrize("name", ["../a.raw", "..\\a.raw", "{}/a.raw", "file://{}/a.raw", "LIST\n../a.raw", "link.raw"])
def test_a_header_reaches_nothing_outside_its_folder(tmp_path, mark, name):
    (tmp_path / "a.raw").write_bytes(BYTES)
    (tmp_path / "scan").mkdir()
    (tmp_path / "scan/link.raw").symlink_to(tmp_path / "a.raw")
    refused(detached(tmp_path / "scan", f"{mark} a.raw", f"{mark} {name.format(tmp_path)}"), "outside its folder")


def test_pictures_are_checked_before_they_are_decoded(tmp_path):
    for side, cause in ((10**6, "past the limit"), (10**5, "missing|too short")):
        with tifffile.TiffFile(write_tiff(tmp_path / "a.tif", DATA[..., 0], metadata=None), mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength"):
                tiff.pages[0].tags[tag].overwrite(side)
        refused(tmp_path / "a.tif", cause)
        Image.new("L", (4, 4)).save(tmp_path / "a.bmp")
        content = (tmp_path / "a.bmp").read_bytes()
        (tmp_path / "a.bmp").write_bytes(content[:18] + struct.pack("<ii", side, side) + content[26:])
        refused(tmp_path / "a.bmp", cause)


def raw_layout(shape, dtype):
    return raw.raw_layout(RawOptions.read(shape=shape, dtype=dtype))


def test_raw_layouts_as_people_type_them(tmp_path):
    for shape in ("9,8,7", "9x8x7", "9 × 8 × 7", "(9, 8, 7)", "9 8 7", [9, 8, 7]):
        assert raw_layout(shape, "UINT16") == raw_layout((9, 8, 7), "<u2")
    assert {raw_layout("9,8", name).dtype.str for name in (">i2", "int16be", "int16-big-endian")} == {">i2"}
    assert raw_layout(None, None) is None
    for shape, dtype in (("9", "uint8"), ("9,0,7", "uint8"), ("9,8,7", "float"), ("9,8,7", None), (None, "uint8")):
        with pytest.raises(LithosegError, match=r"--shape|--dtype"):
            raw_layout(shape, dtype)
    (tmp_path / "a.raw").write_bytes(BYTES)
    refused(tmp_path / "a.raw", "--shape")
    refused(tmp_path / "a.raw", "1,008 bytes.*take 504", raw=raw_layout("9,8,7", "uint8"))
    (tmp_path / "label.bin").write_bytes((DATA > 2000).tobytes("F"))
    assert np.array_equal(read_mask(tmp_path / "label.bin", raw=raw_layout("9,8,7", "uint16")).data, DATA > 2000)


def test_slices_are_grey_and_never_turned(tmp_path):
    greys = np.repeat(np.arange(0, 240, 40, np.uint8).reshape(3, 2), 8, 0).repeat(8, 1)
    for suffix in ("png", "bmp", "tif", "jpg"):
        for mode in ("L", "RGB"):
            Image.fromarray(greys).convert(mode).save(path := tmp_path / f"a.{suffix}", dpi=(300, 300))
            volume = read_volume(path)
            assert np.allclose(volume.data[..., 0], greys.T, atol=2 * (suffix == "jpg")) and volume.spacing_mm is None
        Image.new("RGB", (8, 8), "orange").save(path)
        refused(path, "in colour")
    floats = np.where(DATA > 3000, np.nan, DATA).astype(np.float32)
    flipped = write_tiff(tmp_path / "b.tif", floats[None], extratags=[(274, "H", 1, 4, False)])
    assert np.array_equal(read_volume(flipped).data, floats, equal_nan=True)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("i2", -1), ("f4", 0)])
def test_a_white_is_zero_scan_is_read_as_it_looks_and_a_label_as_it_is_stored(tmp_path, dtype, white):
    stored = white - (greys := DATA.astype(dtype))
    for z in range(7):
        write_tiff(tmp_path / "slices" / f"{z}.tif", stored[..., z], photometric="miniswhite")
    for path in (write_tiff(tmp_path / "a.tif", stored, photometric="miniswhite"), tmp_path / "slices"):
        assert np.array_equal(read_volume(path).data, greys) and np.array_equal(read_core_label(path).data, stored)


def test_a_white_is_zero_scan_outlines_its_sample(tmp_path):
    plug = radius_from_axis((48, 48, 24)) < 19
    scan = write_tiff(tmp_path / "a.tif", 65535 - image_of(plug), photometric="miniswhite")
    assert dice(measure_core(np.zeros(plug.shape, bool), sample=scan).sample, plug) > 0.9


def test_a_tiff_is_one_stack(tmp_path):
    refused(write_tiff(tmp_path / "a.tif", np.stack([DATA] * 2, 3), imagej=True), "several channels")
    refused(write_tiff(tmp_path / "a.ome.tif", np.stack([DATA] * 2, 3)), "several channels")
    write_tiff(tmp_path / "b.tif", metadata=None)
    write_tiff(tmp_path / "b.tif", DATA[:4, :4, 0], append=True, metadata=None, subfiletype=1)
    assert np.array_equal(read_volume(tmp_path / "b.tif").data, DATA)
    refused(write_tiff(tmp_path / "b.tif", DATA[:4, :4, 0], append=True, metadata=None), "page 9 is 4x4")


def test_dicom_is_rescaled_slice_by_slice(tmp_path):
    hounsfield = read_volume(write_dicom(tmp_path / "a", step=(0, 0, 1), RescaleIntercept=-1024)).data
    assert np.array_equal(hounsfield, DATA.astype(int) - 1024) and hounsfield.dtype == np.int16
    for slopes in (np.arange(1, 8) * 3, np.arange(1, 8) / 4):

        def change(z, image, slopes=slopes):
            image.RescaleSlope, image.RescaleIntercept = str(slopes[z]), -z

        volume = read_volume(write_dicom(tmp_path / "b", step=(0, 0, 1), change=change))
        assert np.array_equal(volume.data, DATA * slopes - np.arange(7))


def test_compressed_dicom(tmp_path):
    data = np.tile(DATA, (4, 4, 1))
    folder = write_dicom(tmp_path, data, step=(0, 0, 1), change=lambda _, one: one.compress(pydicom.uid.RLELossless))
    assert np.array_equal(read_volume(folder).data, data)
    (folder / "IM6").write_bytes((folder / "IM6").read_bytes()[:-30])
    refused(folder, "IM6: truncated")


@pytest.mark.parametrize("undefined", [False, True])
def test_a_dicom_icon_is_not_the_image(tmp_path, undefined):
    icon = pydicom.Dataset()
    icon.set_pixel_data(np.zeros((2, 2), np.uint8), "MONOCHROME2", 8, generate_instance_uid=False)
    del icon.file_meta

    def change(_, image):
        image.IconImageSequence = [icon]
        image["IconImageSequence"].is_undefined_length = icon.is_undefined_length_sequence_item = undefined

    path = write_dicom(tmp_path, DATA[..., :1], change=change) / "IM0"
    assert np.array_equal(read_volume(path).data, DATA[..., :1])
    path.write_bytes(path.read_bytes()[: -DATA[..., 0].nbytes - 12])
    refused(path, "pixel data are missing")


@pytest.mark.parametrize(
    ("tag", "value", "cause"),
    [
        ("ImagePositionPatient", None, "IM3: it has no Image Position"),
        ("ImagePositionPatient", [-7, 11, 29], "IM2 and IM3 lie at one position"),
        ("ImagePositionPatient", [-7, 11, 26.5], "IM4 and IM2 are 1 mm apart, not 0.5"),
        ("ImagePositionPatient", [-2, 11, 28.5], "IM3 break the even spacing"),
        ("PixelSpacing", [0.4, 0.4], "IM3: its pixel spacing"),
        ("Rows", 4, "IM3: it is 9x4"),
        ("Rows", 60000, "IM3: truncated"),
    ],
)
def test_a_bad_dicom_slice_is_named(tmp_path, tag, value, cause):
    refused(write_dicom(tmp_path, change=lambda z, image: z == 3 and image.update({tag: value})), cause)


@pytest.mark.parametrize("long", [False, True])
def test_a_mask_for_fiji(tmp_path, monkeypatch, long):
    if long:
        monkeypatch.setattr(writing, "_TIFF_BYTES", 100)
    mask, path = DATA > 2000, tmp_path / "a_seg.tif"
    write_volume(path, np.array_split(mask, 3, axis=2), new_header(mask.shape, (1, 1, 1)), spacing_mm=(0.02, 0.04, 0.5))
    with tifffile.TiffFile(path) as tiff:
        assert np.array_equal(tiff.asarray(), 255 * mask.T) and len(tiff.pages) == (1 if long else 7)
        assert tiff.imagej_metadata.items() >= {"slices": 7, "unit": "mm", "spacing": 0.5}.items()
        assert tiff.pages[0].resolution == (50, 25) and tiff.pages[0].resolutionunit == tifffile.RESUNIT.NONE
    assert read_volume(path).spacing_mm == (0.02, 0.04, 0.5) and np.array_equal(read_mask(path).data, mask)


def test_masks_of_any_format_are_paired(tmp_path):
    mask = (DATA > 2000).astype(np.uint8)
    nrrd, stack = write_itk(tmp_path / "a.nrrd", mask, (2, 3, 4)), write_tiff(tmp_path / "a.tif", mask * 255)
    for pair in ((nrrd, stack), (write_slices(tmp_path / "a", mask), nrrd), (stack, nrrd)):
        assert score_files(*pair, ScoreOptions.read()) == score_masks(mask, mask, (2, 3, 4))
    picture = write_tiff(tmp_path / "log.tif", mask[..., 0])
    assert np.array_equal(read_log_pair(picture, picture)[0], mask[..., 0].T)
    write_volume(tmp_path / "one.tif", [mask[..., :1]], new_header((9, 8, 1), (1, 1, 1)))
    assert score_files(tmp_path / "one.tif", save(tmp_path / "one.nii", mask[..., 0]), ScoreOptions.read())["dice"] == 1


def test_a_misspelt_class_is_refused(tmp_path):
    Image.new("L", (10, 12)).save(picture := tmp_path / "a.png")
    shapes = [{"label": name, "shape_type": "rectangle", "points": [[0, 0], [2, 2]]} for name in ("Fracture", "vug")]
    (label := tmp_path / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": shapes}))
    assert read_log_pair(picture, label, classes=["fracture"])[1].sum() == 9
    with pytest.raises(LithosegError, match="fracture, vug, not fractrue"):
        read_log_pair(picture, label, classes=["fractrue"])


def test_importing_the_readers_is_light():
    code = "import sys, custom_nets.io.volumes; sys.exit(bool({'torch', 'imagecodecs', 'tifffile'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
