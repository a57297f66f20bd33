"""The image track of a plot is found, and a true image is left whole."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import PLANES, draw, image_of
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from custom_nets import LithosegError, segment_log
from custom_nets.io.logs import read_log
from custom_nets.options.logs import LogOptions
from custom_nets.simulation import simulate_log
from custom_nets.transforms.log_wall import open_wall

IMAGE = image_of(draw(PLANES), noise=4)
COLUMNS = np.arange(180)
PADS = np.where(COLUMNS % 45 < 12, np.uint8(255), IMAGE)


def wall(pixels, **options):
    return open_wall(pixels, LogOptions.read(**options))


def is_whole(pixels):
    return wall(pixels).pixels.shape[:2] == pixels.shape[:2]


def as_jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=80)
    return np.asarray(Image.open(file))


def plot(*images, bar=None, curve=False, grid=False, bottom=1510):
    """A figure, and the margins around its first image."""
    canvas = FigureCanvasAgg(figure := Figure((1 + 3 * (len(images) + curve), 7)))
    tracks = figure.subplots(1, len(images) + curve, squeeze=False)[0]
    if curve:
        tracks[0].plot(np.random.default_rng(0).normal(size=900).cumsum(), np.arange(900))
    for track, image in zip(tracks[curve:], images, strict=True):
        shown = track.imshow(image, "gray", vmin=0, vmax=255, aspect="auto", extent=(0, 360, 1510, 1500))
        track.set(title="Amplitude", ylabel="Depth (m)", ylim=(bottom, 1500))
        track.grid(grid)
    if bar:
        figure.colorbar(shown, ax=tracks[-1], location=bar)
    canvas.draw()
    pixels, box = np.asarray(canvas.buffer_rgba())[..., :3], tracks[int(curve)].get_window_extent()
    return pixels, [[len(pixels) - box.y1, box.y0], [box.x0, pixels.shape[1] - box.x1]]


@given(st.integers(0, 40), st.integers(8, 90), st.integers(8, 90), st.sampled_from([0, 200, 255]))
def test_plain_margins_are_cut(top, left, right, paper):
    margins = (top, top), (left, right)
    log = wall(np.pad(IMAGE, margins, constant_values=paper))
    assert log.margins == margins and np.array_equal(log.pixels[..., 0], IMAGE)


@pytest.mark.parametrize("image", [IMAGE, PADS], ids=["whole wall", "pads"])
@pytest.mark.parametrize(
    "style", [{}, {"bar": "right"}, {"bar": "top", "grid": True}, {"curve": True}, {"bottom": 1512}]
)
def test_a_plots_track_is_found(image, style):
    pixels, margins = plot(image, **style)
    np.testing.assert_allclose(wall(pixels).margins, margins, atol=2.5)


@pytest.mark.parametrize(("paper", "ink"), [(255, 0), (0, 255)])
def test_a_boxed_header_and_a_depth_track(paper, ink):
    pen = ImageDraw.Draw(page := Image.fromarray(np.pad(IMAGE, ((60, 0), (70, 0)), constant_values=paper)))
    for box in ((0, 0, 69, 519), (69, 0, 249, 30), (69, 30, 249, 59)):
        pen.rectangle(box, outline=ink)
    for place in ((100, 10), (80, 40), *((8, row) for row in range(70, 500, 50))):
        pen.text(place, "1503.5", ink)
    assert wall(np.asarray(page)).margins == ((60, 0), (70, 0))


def test_the_margins_of_a_long_well():
    assert wall(np.pad(np.tile(IMAGE, (20, 1)), ((70, 40), (30, 10)), constant_values=255)).margins == (
        (70, 40),
        (30, 10),
    )


@given(st.integers(0, 2**16))
def test_any_patchwork_gives_a_wall_or_one_line(seed):
    rng = np.random.default_rng(seed)
    pixels = np.resize(IMAGE, rng.integers(8, 200, 2))
    for _ in range(rng.integers(8)):
        box = (slice(*np.sort(rng.integers(-side, 2 * side, 2)).clip(0)) for side in pixels.shape)
        pixels[tuple(box)] = rng.choice([0, 128, 255, 255])
    with suppress(LithosegError):
        log = wall(pixels)
        assert min(log.pixels.shape[:2]) >= 8 and log.as_in_file(log.pixels[..., 0]).shape == pixels.shape


def test_a_plot_saved_as_jpeg():
    pixels, margins = plot(IMAGE)
    np.testing.assert_allclose(wall(as_jpeg(pixels)).margins, margins, atol=2.5)


def test_the_picks_are_those_of_the_image_alone_and_the_mask_fits_the_picture():
    alone, found = segment_log(IMAGE), segment_log(np.pad(IMAGE, ((50, 9), (60, 20)), constant_values=255))
    np.testing.assert_equal(found.picks, alone.picks)
    np.testing.assert_array_equal(found.mask, np.pad(alone.mask, ((50, 9), (60, 20))))
    assert found.summary["track"] == {"columns": [60, 240], "rows": [50, 510]}
    assert any("columns 60:240" in note for note in found.summary["notes"])


@pytest.mark.parametrize(
    "pixels",
    [
        np.hstack([IMAGE, image_of(draw(PLANES), 1, noise=4)]),
        np.hstack([IMAGE, np.full((460, 15), 255, np.uint8), IMAGE // 2]),
        plot(IMAGE, IMAGE // 2)[0],
        plot(PADS, PADS)[0],
    ],
    ids=["touching", "apart", "plotted", "plotted pads"],
)
def test_of_two_tracks_one_is_chosen(pixels):
    with pytest.raises(
        LithosegError, match=r"2 images side by side; choose one with --track (\S+) or --track"
    ) as error:
        wall(pixels)
    assert wall(pixels, track=str(error.value).split("--track ")[1].split()[0]).pixels.shape[1] <= pixels.shape[1] / 2
    assert wall(pixels, track="all").pixels.shape[:2] == pixels.shape[:2]


def test_margins_that_run_into_a_pad_gap_are_left_to_the_user():
    pixels = np.pad(PADS, ((0, 0), (40, 30)), constant_values=255)
    with pytest.raises(LithosegError, match=r"margins.*--track"):
        wall(pixels)
    assert np.array_equal(wall(pixels, track="40:220").pixels[..., 0], PADS)
    for track, cause in [("40:400", "250 columns"), ("40", "give all"), ("left", "give all")]:
        with pytest.raises(LithosegError, match=cause):
            wall(pixels, track=track)


@pytest.mark.parametrize("image", [IMAGE, PADS], ids=["whole wall", "pads"])
@pytest.mark.parametrize(
    ("turn", "lay"), [("transpose", np.transpose), ("right", np.rot90), ("left", lambda a: np.rot90(a, -1))]
)
def test_depth_that_runs_across_is_turned_as_the_user_says(image, turn, lay):
    with pytest.raises(LithosegError, match=r"across.*--turn"):
        wall(lay(image))
    log = wall(lay(image), turn=turn)
    assert np.array_equal(log.pixels[..., 0], image) and np.array_equal(log.as_in_file(image), lay(image))


def test_a_closing_column_is_left_out_but_not_a_doubled_one():
    log = wall(closed := np.c_[IMAGE[:, ::10], IMAGE[:, 0]])
    assert log.pixels.shape[1] == 18 and np.array_equal(log.as_in_file(log.pixels[..., 0]), closed)
    assert is_whole(np.roll(IMAGE.repeat(2, axis=1), 1, axis=1))


@given(st.integers(0, 179), st.sampled_from([0, 255]), st.sampled_from([60, 120, 460]), st.booleans())
def test_pad_gaps_and_breakouts_at_an_edge_and_short_intervals_stay_whole(roll, paint, rows, breakouts):
    ragged = 12 + 4 * np.sin(np.arange(460) / 17)[:, None]
    hidden = abs(COLUMNS % 90 - 45) < ragged if breakouts else COLUMNS % 45 < 12
    assert is_whole(np.roll(np.where(hidden, np.uint8(paint), IMAGE), roll, axis=1)[:rows])


@pytest.mark.parametrize("seed", range(12))
def test_simulated_wells_stay_whole(seed):
    assert is_whole(simulate_log((3, seed), (120, 400)[seed % 2], 180).image)


def test_real_images_stay_whole_and_a_real_plot_gives_its_twin(real_data):
    paths = [*real_data.glob("electrical_*/*.png"), *real_data.glob("televiewer/*_*.*")]
    for path in paths:
        twin = read_log(path.with_name(path.name.replace("_plot", "")))
        np.testing.assert_array_equal(wall(path).pixels, twin.pixels, path.name)
    assert len(paths) == 22
