import io
import struct
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import imagecodecs
import lasio
import nibabel as nib
import numpy as np
import pytest
import tifffile
from dliswriter import DLISFile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

from custom_nets.io.labels import read_log_label
from custom_nets.io.logs import ImageLog, log_name, read_log, write_picture
from custom_nets.io.logs.depths import on_even_grid
from custom_nets.utils.conventions import LithosegError

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (24, 12), np.uint8)
COLOUR = RNG.integers(0, 256, (24, 12, 3), np.uint8)
VALUES = (RNG.integers(1, 4000, (24, 12)) / 4).astype(np.float32)
DEPTH = 1200.5 + 0.025 * np.arange(24)
NAMES = [f"AMP{n}" for n in range(1, 13)]
FOOT = 0.3048


def check(log, pixels=VALUES, top_m=1200.5, step_m=0.025, nulls=None):
    pixels = np.atleast_3d(pixels)
    assert (log.pixels.shape, log.pixels.dtype) == (pixels.shape, pixels.dtype) and log.pixels.flags.c_contiguous
    np.testing.assert_array_equal(log.nulls, nulls)
    measured = np.ones(pixels.shape[:2], bool) if nulls is None else ~nulls
    np.testing.assert_array_equal(log.pixels[measured], pixels[measured])
    assert (log.top_m, log.step_m) == (pytest.approx(top_m), pytest.approx(step_m))


def check_picture(path, pixels, nulls=None):
    check(read_log(path), pixels, None, None, nulls)


def refused(path, *words, channel=None):
    with pytest.raises(LithosegError) as error:
        read_log(path, channel)
    message = str(error.value)
    assert message.startswith(str(path)) and "\n" not in message
    assert all(word in message.removeprefix(str(path)) for word in words), message


def saved(path, lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def rows(*columns, separator=","):
    return [separator.join(f"{value:.10g}" for value in row) for row in np.column_stack(columns)]


def test_names():
    names = ["a.b.PNG", "a.b.nii.gz", "a.b.Dlis", "a.b.jpeg", "a.b.json"]
    assert [log_name(Path(name)) for name in names] == ["a.b"] * 4 + [None]


def test_importing_loads_no_heavy_library():
    heavy = {"torch", "monai", "lasio", "dlisio", "tifffile", "imagecodecs"}
    code = f"import sys, custom_nets.io.logs; sys.exit(bool({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("pixels", [GREY > 99, GREY, GREY[..., None], COLOUR, GREY * np.uint16(251)])
def test_our_pictures_come_back_exactly(tmp_path, pixels):
    write_picture(path := tmp_path / "a.png", pixels)
    check_picture(path, pixels * np.uint8(255) if pixels.dtype == bool else pixels)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", mode) for mode in ("1", "P", "LA", "RGBA")]
    + [("a.tif", mode) for mode in ("1", "L", "P", "LA", "RGB", "RGBA", "CMYK")]
    + [("a.jpg", mode) for mode in ("L", "RGB", "CMYK")],
)
def test_colour_modes(tmp_path, name, mode):
    Image.fromarray(COLOUR).convert(mode).save(path := tmp_path / name, compression="tiff_lzw")
    with Image.open(path) as image:
        check_picture(path, np.asarray(image.convert("L" if mode in ("1", "L", "LA") else "RGB")))


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "i2", "i4", ">f4", "f8"])
@pytest.mark.parametrize("layout", ["grey", "contig", "separate"])
def test_tiff_values_are_kept(tmp_path, dtype, layout):
    pixels = (GREY if layout == "grey" else COLOUR).astype(dtype)
    options = {} if layout == "grey" else {"photometric": "rgb", "planarconfig": layout}
    stored = np.moveaxis(pixels, 2, 0) if layout == "separate" else pixels
    tifffile.imwrite(path := tmp_path / "a.tif", stored, compression="lzw", **options)
    check_picture(path, pixels.astype(np.float32 if "f" in dtype else pixels.dtype.type))


def test_colour_png_keeps_16_bits_and_equal_channels_become_one(tmp_path):
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(COLOUR * np.uint16(3)))
    check_picture(path, COLOUR * np.uint16(3))
    Image.fromarray(GREY).convert("RGB").save(path)
    check_picture(path, GREY)


def test_nulls_in_pictures(tmp_path):
    nulls = GREY < 40
    Image.fromarray(np.dstack([COLOUR, ~nulls * np.uint8(200)])).save(path := tmp_path / "a.png")
    check_picture(path, COLOUR, nulls)
    Image.fromarray(GREY * ~nulls).save(path, transparency=0)
    check_picture(path, GREY, nulls)
    values = VALUES.copy()
    values[nulls] = np.resize([np.nan, -np.inf, -999.25, -999, -9999, -99999, 3e38, -5], nulls.sum())
    tifffile.imwrite(path := tmp_path / "a.tif", values, extratags=[(42113, "s", 0, "-5")])
    check_picture(path, VALUES, nulls)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, orientation):
    image = Image.fromarray(COLOUR)
    image.getexif()[0x0112] = orientation
    for path in (tmp_path / "a.png", tmp_path / "a.tif"):
        image.save(path, exif=image.getexif())
        check_picture(path, np.asarray(ImageOps.exif_transpose(image)))


def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch):
    write_picture(path := tmp_path / "a.png", tall := np.tile(GREY, (800, 1)))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", tall.size // 3)
    with warnings.catch_warnings(action="error"):
        check_picture(path, tall)


def test_bad_pictures(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([GREY] * 5))
    refused(path, "5 pages")
    tifffile.imwrite(path, VALUES * np.nan)
    refused(path, "null")
    write_picture(path := tmp_path / "a.png", GREY[:, :7])
    refused(path, "7 columns")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 2**16, 2**16) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    refused(path, "limit")


def write_nifti(path, data, zooms=(1, 1, 1), unit="unknown"):
    image = nib.Nifti1Image(data, np.diag([*zooms, 1]))
    image.header.set_xyzt_units(unit)
    nib.save(image, path)
    return path


@pytest.mark.parametrize("shape", [(200, 90), (60, 180), (96, 96)])
def test_nifti_azimuth_is_the_axis_that_wraps(tmp_path, shape):
    wall = gaussian_filter(np.random.default_rng(1).normal(size=shape), 1.5, mode=("reflect", "wrap"), output="f4")
    for stored in (wall, wall.T, wall[None], wall.T[:, None], wall.T[..., None]):
        check_picture(write_nifti(tmp_path / "a.nii", stored), wall)


def test_nifti_axes_and_step_without_a_wrap(tmp_path):
    path = tmp_path / "a.nii.gz"
    check(read_log(write_nifti(path, GREY, (2.5, 7, 1), "mm")), GREY, None, 0.0025)
    check(read_log(write_nifti(path, GREY.T[None], (1, 7, 0.5), "meter")), GREY, None, 0.5)
    check_picture(write_nifti(path, GREY.T, (2, 2, 2)), GREY)
    check_picture(write_nifti(path, GREY[:12].T, unit="mm"), GREY[:12])
    refused(write_nifti(path, np.dstack([GREY] * 9)), "lithoseg core")


AZIMUTHS = [f"{30 * n}" for n in range(12)]
COUNT = np.arange(24)


@pytest.mark.parametrize(
    ("header", "columns", "unit"),
    [
        ([["Depth (ft)", *NAMES]], [DEPTH, VALUES], FOOT),
        ([["depth_ft", *AZIMUTHS]], [DEPTH, VALUES], FOOT),
        ([["DEPT.F", *(f"IMG[{n}] (g/cm3)" for n in range(12))]], [DEPTH, VALUES], FOOT),
        ([["MD", *(f"{n}.00 deg" for n in AZIMUTHS)], ["feet", *[" "] * 12]], [DEPTH, VALUES], FOOT),
        ([["Depth", "ABI40 Amplitude"], ["ft", "mV"]], [DEPTH, VALUES], FOOT),
        ([["Depth", *["Amplitude"] * 12], ["ft", *AZIMUTHS]], [DEPTH, VALUES], FOOT),
        ([["Depth", "AMP", *(f"AMP.{n}" for n in range(1, 12))]], [DEPTH, VALUES], 1),
        ([["Depth unit", "ft"], ["TDEP", *NAMES]], [DEPTH, VALUES], FOOT),
        ([["# DEPTH[cm]", *NAMES]], [DEPTH, VALUES], 0.01),
        ([["", "TVD", *NAMES[::-1], "AMP", "md"]], [COUNT, COUNT, VALUES[:, ::-1], COUNT, DEPTH], 1),
        ([["", *AZIMUTHS]], [DEPTH, VALUES], 1),
        ([["", *map(str, range(13))]], [COUNT, DEPTH, VALUES], 1),
        ([], [DEPTH, VALUES], 1),
        ([["Depth range", "1200.5", "1201"], ["", "AMP"], ["ft", ""]], [DEPTH, VALUES], FOOT),
        ([], [VALUES], None),
        ([["Well 7", "2024"], ["2024"], [""] * 12], [VALUES], None),
        ([NAMES], [VALUES], None),
        ([AZIMUTHS], [VALUES], None),
        ([["", *map(str, range(12))]], [COUNT + 50, VALUES], None),
    ],
)
def test_csv_layouts(tmp_path, header, columns, unit):
    log = read_log(saved(tmp_path / "a.csv", [*map(",".join, header), *rows(*columns)]), depth_unit="m")
    check(log, VALUES, unit and 1200.5 * unit, unit and 0.025 * unit)


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", "  "]),
    titles=st.lists(
        st.sampled_from(["Well 15/9-F, run 2", "Depth log", "# 1 2 3", "", "Start depth: 12;"]), max_size=3
    ),
    head=st.sampled_from([("Depth (ft)", ""), ("depth_FT", ""), ("DEPT", "ft")]),
    null=st.sampled_from(["", "NaN", "NA", "#N/A", "-999.25"]),
    holes=st.sets(st.tuples(st.integers(0, 23), st.integers(0, 11)), min_size=1, max_size=30),
    blanks=st.sets(st.integers(0, 26), max_size=3),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    habits=st.sets(st.sampled_from(["commas", "quotes", "trailing", "mark", "upward", "footer"])),
)
def test_a_csv_reads_the_same_however_it_is_saved(
    tmp_path_factory, separator, titles, head, null, holes, blanks, ending, habits
):
    nulls = np.zeros(VALUES.shape, bool)
    nulls[tuple(np.transpose(list(holes)))] = True
    cells = np.array([line.split(",") for line in rows(DEPTH, VALUES)], "U12")
    cells[:, 1:][nulls] = null or ("nan" if separator == "  " else "")
    if "commas" in habits and "," not in separator:
        cells = np.char.replace(cells, ".", ",")
    table = [[head[0], *NAMES], *[[head[1], *["mV"] * 12]] * bool(head[1]), *cells[:: -1 if "upward" in habits else 1]]
    for at in blanks:
        table.insert(at, [""] * 13)
    quote, tail = '"' * ("quotes" in habits), separator * ("trailing" in habits)
    lines = titles + [separator.join(cell and quote + cell + quote for cell in row) + tail for row in table]
    text = "\ufeff" * ("mark" in habits) + ending.join(lines + ["End of data"] * ("footer" in habits))
    (path := tmp_path_factory.getbasetemp() / "habits.csv").write_bytes(text.encode())
    check(read_log(path), VALUES, 1200.5 * FOOT, 0.025 * FOOT, nulls)


def test_a_bare_matrix_keeps_its_null_rows_and_its_gradient(tmp_path):
    lines, nulls = rows(VALUES), np.zeros(VALUES.shape, bool)
    lines[0] = lines[9] = "," * 11
    lines[-1] = ",".join(["nan"] * 12)
    nulls[[0, 9, -1]] = True
    check_picture(saved(tmp_path / "a.csv", [line + "," for line in [*lines, "," * 11]]), VALUES, nulls)
    assert read_log(saved(tmp_path / "a.csv", lines[-1:] * 300 + rows(VALUES))).nulls.sum() == 300 * 12
    gradient = np.add.outer(COUNT * 12 + 5, np.arange(12)).astype(np.float32)
    check_picture(saved(tmp_path / "a.csv", rows(gradient)), gradient)


def test_depths_without_a_unit_stay_unknown_until_it_is_given(tmp_path):
    path = saved(tmp_path / "a.csv", [",".join(["Depth", *NAMES]), *rows(DEPTH, VALUES)[::-1]])
    check_picture(path, VALUES)
    check(read_log(path, depth_unit="ft"), VALUES, 1200.5 * FOOT, 0.025 * FOOT)
    check(read_log(saved(path, [",".join(["Depth (m)", *NAMES]), *rows(DEPTH, VALUES)]), depth_unit="ft"))


@pytest.mark.parametrize(
    ("at", "line", "words"),
    [
        (1, "1200.5,1,2", ["line 2", "3 values"]),
        (24, "1201.075,1,2", ["line 25", "3 values"]),
        (5, "1200.6" + ",1" * 13, ["line 6", "14 values"]),
        (5, "1200.6,1O" + ",1" * 11, ["line 6", "'1O'"]),
        (5, "#REF!" + ",1" * 12, ["line 6", "#REF!"]),
        (5, "second run", ["line 6", "second run"]),
        (5, "1e9" + ",1" * 12, ["jumps", "1000000000"]),
        (0, ",".join(["Depth (cubits)", *NAMES]), ["cubits"]),
        (0, ",".join(["Depth", *NAMES[:5], *NAMES[6:], "AMP13"]), ["AMP5", "AMP7"]),
        (0, "Depth,A,B,C,D,E,F,G,H,I,J,K,L", ["form an image"]),
    ],
)
def test_bad_csv(tmp_path, at, line, words):
    lines = [",".join(["Depth", *NAMES]), *rows(DEPTH, VALUES)]
    lines[at] = line
    refused(saved(tmp_path / "a.csv", lines), *words)


def write_las(path, curves, index=("DEPT", "m"), depth=DEPTH, **options):
    las = lasio.LASFile()
    las.well["NULL"].value = -5
    las.append_curve(index[0], depth, unit=index[1])
    for name, values in curves.items():
        las.append_curve(name, values)
    las.write(text := io.StringIO(), **options)
    return saved(path, [text.getvalue()])


@pytest.mark.parametrize("options", [{}, {"wrap": True}, {"version": 1.2}])
@pytest.mark.parametrize("pattern", ["ABDC{}M", "IMG[{}]", "AMP_{:03}"])
def test_las(tmp_path, pattern, options):
    nulls = GREY < 30
    curves = {pattern.format(n): np.where(nulls, np.nan, VALUES)[::-1, n] for n in sorted(range(12), key=str)}
    path = write_las(tmp_path / "a.las", {"GR": DEPTH, **curves}, ("DEPT", "F"), DEPTH[::-1], **options)
    check(read_log(path), VALUES, 1200.5 * FOOT, 0.025 * FOOT, nulls)


def test_las_by_time_and_with_values_run_together(tmp_path):
    curves = dict(zip(NAMES, -VALUES.T / 2 - 9, strict=True))
    path = write_las(tmp_path / "a.las", curves, ("TIME", "s"), spacer="", len_numeric_field=-1)
    check_picture(path, -VALUES / 2 - 9)


def write_dlis(path, frames):
    file = DLISFile()
    logical = file.add_logical_file()
    logical.add_origin("ORIGIN")
    for number, (kind, unit, depth, images) in enumerate(frames):
        channels = [logical.add_channel(f"INDEX{number}", data=depth, units=unit)]
        channels += [logical.add_channel(name, data=data) for name, data in images.items()]
        logical.add_frame(f"FRAME{number}", channels=channels, index_type=kind)
    file.write(path, output_chunk_size=2**16)
    return path


@pytest.mark.parametrize(("unit", "length"), [("m", 1), ("ft", FOOT), ("0.1 in", 0.00254), ("mm", 0.001), ("s", None)])
def test_dlis(tmp_path, unit, length):
    nulls = GREY < 30
    images = {"GR": DEPTH, "AMP": np.where(nulls, -999.25, VALUES)[::-1]}
    path = write_dlis(tmp_path / "a.dlis", [("BOREHOLE-DEPTH" if length else "TIME", unit, DEPTH[::-1], images)])
    if length:
        check(read_log(path), VALUES, 1200.5 * length, 0.025 * length, nulls)
    else:
        check_picture(path, VALUES[::-1], nulls[::-1])


def test_several_images_are_listed_and_chosen(tmp_path):
    names = [f"{stem}{n}M" for stem in ("AMP", "TT") for n in range(12)]
    both = np.hstack([VALUES + 1, VALUES])
    frames = [("BOREHOLE-DEPTH", "m", DEPTH + 9, {"AMPM": GREY}), ("BOREHOLE-DEPTH", "m", DEPTH, {"TTM": VALUES})]
    for path, channel in [
        (saved(tmp_path / "a.csv", [",".join(["Depth (m)", *names]), *rows(DEPTH, both)]), "tt"),
        (write_las(tmp_path / "a.las", dict(zip(names, both.T, strict=True))), "TTM"),
        (write_dlis(tmp_path / "a.dlis", frames), "ttm"),
    ]:
        refused(path, "AMPM (12 columns)", "TTM", "--channel")
        refused(path, "'GR'", "AMPM", "--channel", channel="GR")
        check(read_log(path, channel))


def test_dlis_of_two_logical_files(tmp_path):
    first, second = (
        write_dlis(tmp_path / "a.dlis", [("BOREHOLE-DEPTH", "m", DEPTH, {"AMP": data})]).read_bytes()
        for data in (GREY, VALUES)
    )
    (path := tmp_path / "a.dlis").write_bytes(first + second[80:])  # One storage unit label serves both.
    refused(path, "AMP@1", "AMP@2", channel="AMP")
    check(read_log(path, "amp@1"), GREY)
    check(read_log(path, "amp@2"))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".nii", ".nii.gz", ".csv", ".las", ".dlis"])
def test_damaged_files(tmp_path, suffix):
    refused(path := tmp_path / f"a{suffix}", "no such file")
    if suffix == ".dlis":
        write_dlis(path, [("BOREHOLE-DEPTH", "m", DEPTH, {"AMP": VALUES})])
    elif suffix == ".las":
        write_las(path, dict(zip(NAMES, VALUES.T, strict=True)))
    elif suffix == ".csv":
        saved(path, rows(VALUES))
    elif "nii" in suffix:
        write_nifti(path, VALUES)
    else:
        Image.fromarray(COLOUR).save(path)
    whole = path.read_bytes()
    read_log(path)
    for content in (b"", whole[:30], whole[:-50], b"not a log\n" * 99, np.random.default_rng(0).bytes(5000)):
        path.write_bytes(content)
        refused(path)


def gridded(depth, pixels=None, nulls=None):
    """By default each pixel is the number of its row in the file."""
    pixels = np.repeat(np.arange(len(depth), dtype=np.float32), 8).reshape(-1, 8, 1) if pixels is None else pixels
    return on_even_grid(ImageLog(Path("a.csv"), pixels, nulls), np.asarray(depth))


@given(
    step=st.sampled_from([0.0025, 0.01, 0.1524, 0.5, 2]),
    top=st.sampled_from([0, 33.0014, 4000]),
    changes=st.dictionaries(st.integers(1, 98), st.sampled_from([0, 2, 3, 9]), max_size=5),
    gap=st.integers(0, 500),
    upward=st.booleans(),
)
def test_stalls_are_averaged_and_gaps_are_null(step, top, changes, gap, upward):
    places = np.repeat(np.r_[:50, 50 + gap : 100 + gap], [changes.get(row, 1) for row in range(100)])
    listed = places[:: -1 if upward else 1]
    log = gridded(top + step * listed)
    assert (log.top_m, log.step_m) == (pytest.approx(top, abs=1e-6), pytest.approx(step))
    np.testing.assert_array_equal(np.arange(100 + gap) if log.file_rows is None else log.file_rows, places)
    counts = np.bincount(listed)
    means = np.bincount(listed, np.arange(len(listed))) / np.maximum(counts, 1)
    np.testing.assert_array_equal(False if log.nulls is None else log.nulls.all(axis=1), counts == 0)
    np.testing.assert_allclose(log.pixels[counts > 0, 0, 0], means[counts > 0], rtol=1e-6)


@given(
    step=st.floats(0.001, 0.03).filter(lambda step: abs(step - 0.01) > 0.0003),
    top=st.floats(0, 5000),
    flaw=st.sampled_from(["two decimals", "three decimals", "float32", "jitter", "nulls"]),
    upward=st.booleans(),
)
def test_an_even_ramp_keeps_every_row(step, top, flaw, upward):
    depth = top + step * np.arange(500)
    listed = {
        "two decimals": depth.round(2),
        "three decimals": (top + (step + 0.0001) * np.arange(500)).round(3),
        "float32": depth.astype(np.float32),
        "jitter": depth + step * np.random.default_rng(0).uniform(-0.3, 0.3, 500),
        "nulls": np.where(np.isin(np.arange(500), [0, 70, 71, 499]), -999.25, depth),
    }[flaw]
    log = gridded(listed[:: -1 if upward else 1])
    assert log.file_rows is None and log.nulls is None
    np.testing.assert_array_equal(log.pixels[:, 0, 0], np.arange(500)[:: -1 if upward else 1])
    assert log.top_m == pytest.approx(top, abs=max(step / 2, 0.002))
    assert log.step_m == pytest.approx(step + 0.0001 * (flaw == "three decimals"), rel=0.005)


@given(st.lists(st.floats(0.6, 1.5), min_size=20, max_size=200))
def test_uneven_rows_stay_near_their_depths(steps):
    log = gridded(depth := 100 + np.cumsum(steps) / 70)
    places = np.arange(len(depth)) if log.file_rows is None else log.file_rows
    assert np.abs(log.top_m + places * log.step_m - depth).max() < 1.5 * log.step_m
    assert places[-1] == len(log.pixels) - 1


def test_rounded_depths_with_a_gap_or_a_stall():
    places = np.r_[:300, 450:800]
    np.testing.assert_array_equal(gridded((50.001 + 0.0021 * places).round(2)).file_rows, places)
    log = gridded((50.001 + 0.0021 * np.r_[:300, [300] * 60, 301:800]).round(2))
    assert log.nulls is None and log.step_m == pytest.approx(0.0021, rel=0.1)


def test_merging_skips_nulls_and_keeps_the_dtype():
    pixels, nulls = np.full((11, 8, 1), 200, np.uint8), np.zeros((11, 8), bool)
    pixels[4], nulls[4, :2], nulls[3, 0] = 250, True, True
    log = gridded(np.r_[:4, 3:10] * 0.5, pixels, nulls)
    assert log.pixels[3, 1:3, 0].tolist() == [200, 225] and np.argwhere(log.nulls).tolist() == [[3, 0]]
    with pytest.raises(LithosegError, match="all the same"):
        gridded(np.ones(11))


def test_real_logs(real_data):
    shapes = {"optical_fractured.png": (1428, 360, 3), "acoustic_breakouts.tif": (451, 144, 1)}
    assert {name: read_log(real_data / "televiewer" / name).pixels.shape for name in shapes} == shapes
    path = next((real_data / "lwd_density").glob("*.las"))
    refused(path, "ABDCM (16 columns)", "GRASM (8 columns)", "--channel")
    las = lasio.read(io.StringIO(path.read_text()))
    density = np.column_stack([las[f"ABDC{n}M"] for n in range(1, 17)]).astype(np.float32)
    check(read_log(path, "abdc"), density, 1950, 0.1, np.isnan(density))


@pytest.mark.parametrize("pixels", [GREY, GREY * np.uint16(251)])
def test_a_white_is_zero_tiff_is_read_as_it_looks_and_its_label_as_it_is_stored(tmp_path, pixels):
    tifffile.imwrite(path := tmp_path / "a.tif", ~pixels, photometric="miniswhite")
    check_picture(path, pixels)
    assert np.array_equal(read_log_label(path).data, ~pixels)
