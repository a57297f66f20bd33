"""Logs as other programs export them: their units, their azimuths, their layouts and the curves beside the image."""

import numpy as np
import pytest
from dliswriter import DLISFile
from hypothesis import given
from hypothesis import strategies as st
from test_log_files import DEPTH, FOOT, NAMES, VALUES, check, refused, rows, saved

from custom_nets.io.labels import LabelCoding
from custom_nets.io.logs import read_log, write_picture
from custom_nets.transforms import LoadLogd

NULLS = np.arange(VALUES.size).reshape(VALUES.shape) % 7 < 2


def las(path, lines, index="DEPT.M", beside=(), title="~Curve", data="~A", version="2.0", well=(), more=()):
    head = ["~Version", f"VERS. {version} :", "WRAP. NO :", *more, "~Well", "NULL. -999.25 :", *well, title]
    curves = [curve if ":" in curve else f"{curve} :" for curve in (index, *beside, *(f"{name}." for name in NAMES))]
    return saved(path / "a.las", [*head, *curves, data, *lines])


@pytest.mark.parametrize(
    "index", ["DEPT..1IN", "DEPT  ..1IN", "TDEP.0.1in", "TDEP.0.1 in", "TDEP.0.1_in", "TDEP.in/10", "TDEP.1/10in"]
)
def test_tenths_of_an_inch(tmp_path, index):
    check(read_log(las(tmp_path, rows(600_000 + np.arange(24), VALUES, separator=" "), index)), VALUES, 1524, 0.00254)


def test_a_las_takes_its_unit_from_its_start_or_the_user_and_guesses_none(tmp_path):
    lines = rows(DEPTH, VALUES, separator=" ")
    check(read_log(las(tmp_path, lines, "DEPT.", well=["STRT.F 1200.5 :"])), VALUES, 1200.5 * FOOT, 0.025 * FOOT)
    check(read_log(las(tmp_path, lines, "DEPT.")), VALUES, None, None)
    refused(path := las(tmp_path, lines, "DEPT.1IN"), "'1IN'", "--depth_unit")
    check(read_log(path, depth_unit="m"))


@pytest.mark.parametrize("index", ["TVD.M", "TVDSS.M", "DEPT.mTVD", "DEPT.M : True vertical depth"])
def test_a_vertical_depth_is_no_measured_one(tmp_path, index):
    log = read_log(las(tmp_path, rows(DEPTH / 2, VALUES, separator=" "), index))
    assert (log.top_m, log.step_m) == (None, None) and log.vertical_m == pytest.approx((600.25, 0.0125))
    check(read_log(las(tmp_path, rows(DEPTH / 2, DEPTH, VALUES, separator=" "), index, ["MD.M"])))


def test_a_table_by_vertical_depth_is_set_upright(tmp_path):
    log = read_log(saved(tmp_path / "a.csv", [",".join(["TVD (m)", *NAMES]), *rows(DEPTH, VALUES)[::-1]]))
    check(log, VALUES, None, None)
    assert log.vertical_m == pytest.approx((1200.5, 0.025))


@given(
    titles=st.sampled_from([("~Curve_Information", "~Ascii"), ("~LOG_DEFINITION", "~Log_Data | Log_Definition")]),
    separator=st.sampled_from(["SPACE", "COMMA", "TAB"]),
    stamp=st.sampled_from(["2019-03-04", "04-Mar-19", "2019-03-04T10:00:00-05:00", "10:00:00", '"4 March 2019"']),
    null=st.sampled_from(["****", "-1.#IND", "1.#QNAN", "(null)", "NaN", "-999.25"]),
    blanks=st.sets(st.integers(0, 24), max_size=3),
)
def test_las_3_with_dates_and_words_for_nulls(tmp_path_factory, titles, separator, stamp, null, blanks):
    mark = {"SPACE": "  ", "COMMA": ", ", "TAB": "\t"}[separator]
    cells = np.where(NULLS, null, (-VALUES / 2).astype(str))
    lines = [mark.join([f"{depth:.3f}", stamp, *row]) for depth, row in zip(DEPTH, cells, strict=True)]
    for at in blanks:
        lines.insert(at, " # a remark" * (at % 2))
    lines += ["~Core_Definition", "TOP.M :", "~Core_Data | Core_Definition", "1200"]
    more = [f"DLM. {separator} :", "~Core_Parameter", "C_TY. Conventional :"]
    path = las(tmp_path_factory.getbasetemp(), lines, "DEPT.M", ["DATE."], *titles, "3.0", more=more)
    check(read_log(path), -VALUES / 2, nulls=NULLS)


def test_a_date_stays_whole_among_values_that_touch_and_a_short_file_is_noted(tmp_path):
    lines = [
        f"{d:.3f} 2019-03-04 " + "".join(f"{v:.3f}" for v in row) for d, row in zip(DEPTH, -VALUES / 2, strict=True)
    ]
    log = read_log(las(tmp_path, lines, beside=["DATE."], well=["STOP.M 1300 :"]))
    check(log, -VALUES / 2)
    assert "STOP of 1300" in log.notes[0]


def test_what_lasio_warns_of_becomes_a_note(tmp_path):
    lines = rows(DEPTH, VALUES, separator=" ")
    assert not read_log(las(tmp_path, lines)).notes
    assert "index units" in read_log(las(tmp_path, lines, well=["STRT.FT 3938.6 :"])).notes[0]


def dlis(path, *frames):
    """Each frame is its channels' (name, unit, values). Names may repeat."""
    file = DLISFile()
    (logical := file.add_logical_file()).add_origin("ORIGIN")
    for number, frame in enumerate(frames):
        channels = [logical.add_channel(n, data=v, units=u, dataset_name=f"{n}{number}") for n, u, v in frame]
        logical.add_frame(f"FRAME{number}", channels=channels, index_type="BOREHOLE-DEPTH")
    file.write(path := path / "a.dlis", output_chunk_size=2**16)
    return path


@pytest.mark.parametrize("order", [1, -1])
def test_two_dlis_channels_named_tdep(tmp_path, order, caplog):
    frames = (
        [("TDEP", "m", DEPTH), ("AMP", None, VALUES)],
        [("TDEP", "ft", np.arange(9, dtype="f4")), ("GR", None, DEPTH[:9])],
    )
    path = dlis(tmp_path, *frames[::order])
    path.write_bytes(path.read_bytes().replace(b"\x01\x04TDEP", b"\x00\x04TDEP"))  # Now they have one copy number.
    caplog.clear()
    check(read_log(path))
    assert not caplog.messages


def test_the_holes_curves_are_found_in_a_slower_frame(tmp_path):
    depth, full = (1200 + np.arange(9) / 4) / FOOT, np.ones(9)
    curves = [("AZ", "deg", 10 * full), ("HAZI", "deg", 200 * full), ("DEVI", "deg", np.r_[-999.25, 30 * full[1:]])]
    slow = [("DEPT", "ft", depth), *curves, ("C1", "in", 8 * full), ("C2", "in", 9 * full)]
    log = read_log(dlis(tmp_path, [("TDEP", "m", DEPTH), ("AMP", None, VALUES)], slow))
    assert (log.direction.names, log.calliper.names) == ("DEVI and HAZI", "C1 and C2")
    np.testing.assert_allclose(log.direction.rows, np.arange(-10, 70, 10), atol=1e-6)
    np.testing.assert_allclose([log.direction.values[:, 0], log.calliper.values[:, 0]], [[30, 200], [203.2, 228.6]])


def test_gases_and_a_pads_azimuth_are_not_the_holes(tmp_path):
    beside = ["C1.ppm", "DEVI.deg", "AZI.deg : Azimuth of pad 1", "CALI.in"]
    log = read_log(
        las(tmp_path, rows(DEPTH, *[DEPTH / 20] * 3, DEPTH * 0 - 999.25, VALUES, separator=" "), beside=beside)
    )
    assert log.direction is log.calliper is None


@given(
    count=st.sampled_from([8, 16, 72, 128]),
    start=st.sampled_from([0, -180, 180, 2.5, 90]),
    name=st.sampled_from(["{:g}", "{:.0f} deg", "AMP_{:.1f}", "IMG[{:g}]", "{:g}°"]),
    closing=st.booleans(),
    below=st.booleans(),
)
def test_each_column_lies_at_the_azimuth_that_heads_it(tmp_path_factory, count, start, name, closing, below):
    azimuths = start + np.arange(count + closing) * 360 / count
    heads = [f"{a:g}" if below else name.format(a) for a in azimuths]
    header = ["Depth,Amplitude", ",".join(["m", *heads])] if below else [",".join(["Depth (m)", *heads])]
    table = rows(DEPTH, np.tile(azimuths % 360, (24, 1)))
    log = read_log(saved(tmp_path_factory.getbasetemp() / "azimuths.csv", [*header, *table]))
    middles = log.left_edge_deg + (np.arange(count) + 0.5) * 360 / count
    np.testing.assert_allclose((log.pixels[0, :, 0] - middles + 180) % 360, 180, atol=0.51)
    np.testing.assert_allclose(log.as_in_file(log.pixels[..., 0])[0], azimuths % 360)


def test_azimuths_that_cover_a_part_of_the_wall_leave_the_rest_null(tmp_path):
    azimuths = np.r_[0:60:10, 180:240:10]
    log = read_log(
        saved(path := tmp_path / "a.csv", ["MD (m)," + ",".join(f"{a} deg" for a in azimuths), *rows(DEPTH, VALUES)])
    )
    assert np.flatnonzero(~log.nulls[0]).tolist() == (azimuths // 10).tolist() and log.pixels.shape[1] == 36
    refused(saved(path, ["MD (m)," + ",".join(map(str, range(0, 180, 15))), *rows(DEPTH, VALUES)]), "0 to 165", "deg")


def test_a_label_drawn_on_the_files_columns_turns_with_them(tmp_path):
    image = saved(tmp_path / "a.csv", ["MD (m)," + ",".join(map(str, range(-180, 180, 30))), *rows(DEPTH, VALUES)])
    write_picture(label := tmp_path / "a.png", VALUES > 500)
    loaded = LoadLogd()({"image": image, "label": label, "coding": LabelCoding(255)})
    np.testing.assert_array_equal(loaded["image"][..., 0], np.roll(VALUES, 6, axis=1))
    np.testing.assert_array_equal(loaded["label"], loaded["image"][..., 0] > 500)


def techlog(depth=DEPTH, values=VALUES, dataset="Main pass", first_only=False):
    return [
        ["15/9-F-1", dataset, "" if first_only and sector else f"{at:.4f}", f"{value:g}"]
        for at, row in zip(depth, values, strict=True)
        for sector, value in enumerate(row)
    ]


TECHLOG_HEAD = [["wellName", "datasetName", "TDEP", "RES_IMG"], ["", "", "ft", "ohm.m"]]


@given(
    separator=st.sampled_from([",", ";", "\t"]),
    blanks=st.sets(st.integers(0, 290), max_size=3),
    habits=st.sets(st.sampled_from(["commas", "upward", "title", "first only"])),
)
def test_techlog_has_a_line_for_each_sector(tmp_path_factory, separator, blanks, habits):
    order = slice(None, None, -1 if "upward" in habits else 1)
    table = techlog(DEPTH[order], np.where(NULLS, -9999, VALUES)[order], first_only="first only" in habits)
    if "commas" in habits and separator != ",":
        table = [[cell.replace(".", ",") for cell in row] for row in table]
    table = TECHLOG_HEAD + table
    for at in blanks:
        table.insert(at, [""] * 4)
    lines = ["Exported 4 March 2019"] * ("title" in habits) + list(map(separator.join, table))
    check(
        read_log(saved(tmp_path_factory.getbasetemp() / "techlog.csv", lines)),
        VALUES,
        1200.5 * FOOT,
        0.025 * FOOT,
        NULLS,
    )


def test_techlog_with_two_images_rounded_depths_or_azimuths(tmp_path):
    def written(table):
        return saved(tmp_path / "a.csv", map(",".join, table))

    path = written([TECHLOG_HEAD[0] + ["AMP"], TECHLOG_HEAD[1], *([*row[:3], "7", *row[3:]] for row in techlog())])
    refused(path, "RES_IMG, AMP", "--channel")
    check(read_log(path, "amp"), VALUES, 1200.5 * FOOT, 0.025 * FOOT)
    long = np.tile(VALUES, (10, 1))
    log = read_log(written(TECHLOG_HEAD + techlog((100 + np.arange(240) * 0.004).round(2), long)))
    np.testing.assert_array_equal(log.pixels[..., 0], long)
    table = [[row[2], str(at % 12 * 30 - 165), row[3]] for at, row in enumerate(techlog())]
    check(read_log(written([["Depth (m)", "Azimuth", "AMP"], *table])), np.roll(VALUES, 6, axis=1))


@pytest.mark.parametrize(
    ("table", "words"),
    [(techlog()[:-6], ["1201.075 has 6 lines", "12"]), (techlog() + techlog(dataset="Repeat"), ["2 data sets"])],
)
def test_bad_techlog(tmp_path, table, words):
    refused(saved(tmp_path / "a.csv", map(",".join, TECHLOG_HEAD + table)), *words)


def test_a_table_of_many_blocks_with_empty_cells_and_notes_at_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("custom_nets.io.logs.cells._BLOCK_CELLS", 30)
    lines = [line.replace("nan", "") for line in rows(DEPTH, np.where(NULLS, np.nan, VALUES))]
    head, notes = [",".join(["Depth (m)", *NAMES])], ["," * 12, "End of data"] * 4
    check(read_log(saved(tmp_path / "a.csv", head + lines[:9] + head + lines[9:] + notes)), nulls=NULLS)
    refused(saved(tmp_path / "a.csv", head + lines[:9] + notes + lines[9:]), "line 12", "End of data")
