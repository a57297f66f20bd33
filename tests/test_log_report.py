import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from browser import console_errors
from log_helpers import draw, image_of, make_hole, write_results
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from custom_nets.analysis.log.sets import poles_of
from custom_nets.io.logs import ImageLog
from custom_nets.report.log_pictures import FRACTURE, TILE_ROWS, make_tiles
from custom_nets.report.log_plots import equal_area
from custom_nets.transforms import scale_log

HOLE = make_hole(200, 1000, 0.002, inclination_deg=0)
NAME, CHANNEL = "<img src=x onerror=alert(1)> & {{ 7 }}", "</script><b>é"
MASK = draw([(300, 20, 300), *((row, 50, 90) for row in (3500, 3700, 3900, 4100))], (6000, 120), width=9)
IMAGE = image_of(MASK) // np.where(np.arange(6000) < 5000, 1, 3).astype(np.uint8)[:, None]  # It ends in dark rock.


def report(folder, pixels, mask, hole, nulls=None, unit=None, **about):
    log = ImageLog(Path(folder, f"{NAME}.png"), pixels[..., None], nulls, **about)
    data = {"name": NAME, "log": log, "image": scale_log(log.pixels, nulls), "pred": mask, "channel": CHANNEL}
    write_results(folder, data, hole, unit=unit)
    return (folder / f"{NAME}_report.html").as_uri()


@pytest.fixture(scope="module")
def well(tmp_path_factory):
    return report(tmp_path_factory.mktemp("well"), IMAGE, MASK, HOLE)


@pytest.fixture
def page(browser, well):
    browser.get(well)
    yield browser
    assert not console_errors(browser)


def by_id(page, name):
    return page.find_element("id", name)


def shown(page):
    return [float(number) for number in re.findall(r"[\d.]+", by_id(page, "shown").text)]


def colour_at(page, track, across, down):
    """Once the tiles in view have been decoded and drawn."""
    return page.execute_async_script(
        """const [track, across, down, done] = arguments, frame = () => new Promise(requestAnimationFrame);
        const decoded = () => Promise.all([...tiles.values()].flat().map(image => image?.decode()));
        frame().then(decoded).then(frame).then(frame).then(() => {
            const box = drawn.boxes[track], copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(box.x + across * box.w), -Math.round(box.y + down * box.h));
            done([...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)]);
        });""",
        *(track, across, down),
    )


def pointer_at(page, track, across, down):
    x, y = page.execute_script(
        """canvas.scrollIntoView();
        const [track, across, down] = arguments, box = drawn.boxes[track];
        return [box.x + across * box.w - canvas.clientWidth / 2, box.y + down * box.h - canvas.clientHeight / 2];""",
        *(track, across, down),
    )
    return ActionChains(page, duration=0).move_to_element_with_offset(by_id(page, "log"), round(x), round(y))


def test_it_opens_on_the_fractures_and_the_slider_moves_the_image(page):
    top, bottom = shown(page)
    assert top < 1007 and 1008.2 < bottom < top + 3 and colour_at(page, "image", 0.5, 0.99)[0] > 110
    slider = page.find_element("css selector", "input[type=range]")
    ActionChains(page, duration=0).click_and_hold(slider).move_by_offset(
        slider.size["width"] // 2, 0
    ).release().perform()
    assert shown(page)[1] == 1012 and colour_at(page, "image", 0.5, 0.99)[0] < 90
    slider.send_keys(Keys.HOME)
    assert shown(page) == pytest.approx([1000, 1000 + bottom - top], abs=0.011)


def test_the_tracks_share_one_depth_axis(page):
    by_id(page, "goto").send_keys("1007.5", Keys.ENTER)  # The trough, at 90°, of the plane at row 3700.
    by_id(page, "zoom-in").click()
    assert colour_at(page, "image", 0.25, 0.5)[0] < 110 < colour_at(page, "image", 0.75, 0.5)[0]
    pointer_at(page, "overlay", 0.25, 0.5).perform()
    assert re.search(r"1007\.400 m, set 1\nTrue dip 45\.[01]° towards 90\.0°", by_id(page, "tip").text)
    top, bottom = shown(page)
    pointer_at(page, "tadpoles", 0.5, (1007.8 - top) / (bottom - top)).perform()
    assert "1007.800 m" in by_id(page, "tip").text
    pointer_at(page, "p21", 0.5, 0.5).perform()
    assert re.search(r"1007.00 to 1008.00 m\nP10: 3 per m\nP10, corrected: 4.2\d per m", by_id(page, "tip").text)
    by_id(page, "show-picks").click()
    red, _, blue = colour_at(page, "overlay", 0.25, 0.5)
    assert blue - red > (FRACTURE[2] - FRACTURE[0]) / 2


def test_a_page_in_feet_whose_left_edge_is_not_at_zero(browser, tmp_path):
    browser.get(report(tmp_path, IMAGE, MASK, HOLE, unit="ft", left_edge_deg=-20))
    by_id(browser, "goto").send_keys(f"{1007.4 / 0.3048:.3f}", Keys.ENTER)  # The plane at row 3700 is there at 180°.
    pointer_at(browser, "overlay", 0.5, 0.5).perform()
    assert re.search(r"3305\.1\d\d ft, set 1\nTrue dip 45\.[01]° towards 70\.0°", by_id(browser, "tip").text)
    pointer_at(browser, "p21", 0.5, 0.5).perform()
    assert re.search(r"3305.0\d to 3310.0\d ft\nP10: 0.6 per ft", by_id(browser, "tip").text)
    assert not re.search(r"\bm\b", browser.find_element("tag name", "main").text) and not console_errors(browser)


def test_wheel_drag_keys_and_overview(page):
    top, bottom = shown(page)
    pointer_at(page, "image", 0.5, 0.75).click_and_hold().perform()
    pointer_at(page, "image", 0.5, 0.25).release().perform()
    assert shown(page)[0] == pytest.approx((top + bottom) / 2, abs=0.02)
    ActionChains(page).scroll_from_origin(ScrollOrigin.from_element(by_id(page, "log")), 0, -600).perform()
    assert shown(page)[0] < top
    pointer_at(page, "overview", 0.5, 0.25).click().perform()
    assert np.mean(shown(page)) == pytest.approx(1003, abs=0.05)
    by_id(page, "log").send_keys("-")
    assert np.ptp(shown(page)) == pytest.approx(2 * (bottom - top), abs=0.03)
    by_id(page, "whole").click()
    assert shown(page) == [1000, 1012]


def test_users_text_stays_text_and_it_prints_on_two_pages(page):
    assert page.find_element("tag name", "h1").text == NAME and CHANNEL in by_id(page, "settings").text
    assert by_id(page, "sets").text.splitlines()[1].startswith("1 4 45° 090°")
    assert len(re.findall(rb"/Type /Page\b", base64.b64decode(page.print_page()))) == 2


@pytest.mark.parametrize(
    ("mask", "hole", "plots", "words"),
    [
        (MASK[:500], make_hole(), ["rose"], "--diameter_mm"),
        (MASK[3400:4300], make_hole(200, step_m=0.002), ["stereonet", "rose"], "apparent dips"),
        (np.zeros((30_000, 16), bool), make_hole(216, 2000, 0.1, inclination_deg=0), [], "No fracture was picked"),
    ],
)
def test_it_shows_what_is_known_and_says_what_is_not(browser, tmp_path, mask, hole, plots, words):
    nulls = np.broadcast_to((np.arange(len(mask)) < 30)[:, None], mask.shape)
    browser.get(report(tmp_path, image_of(mask).astype(np.float32), mask, hole, nulls))
    assert [plot.get_attribute("id") for plot in browser.find_elements("css selector", ".pair figure")] == plots
    assert words in browser.find_element("tag name", "main").text
    by_id(browser, "whole").click()
    whole = shown(browser)
    assert min(colour_at(browser, "image", 0.5, 0.9)) > 0
    by_id(browser, "depth").send_keys(Keys.END)
    assert shown(browser)[0] > whole[0] and shown(browser)[1] == whole[1] and not console_errors(browser)


def test_tiles_keep_to_their_budget_and_to_the_hairlines():
    mask = np.zeros((20 * TILE_ROWS + 7, 60), bool)
    mask[TILE_ROWS + 100 : TILE_ROWS + 102] = True
    log = scale_log(np.random.default_rng(0).integers(256, size=(*mask.shape, 1), dtype=np.uint8))
    assert make_tiles(log, mask).reduction == 1
    tiles = make_tiles(log, mask, 200_000)
    assert 100_000 < sum(map(len, tiles.images)) <= 200_000 and len(tiles.images) == 21
    assert [i for i, marks in enumerate(tiles.masks) if marks] == [1]
    marks = np.asarray(Image.open(io.BytesIO(base64.b64decode(tiles.masks[1].partition(",")[2]))))
    assert np.flatnonzero(marks.all(axis=1)).mean() == pytest.approx(100.5 / tiles.reduction, abs=1)


def test_the_net_is_equal_area_with_poles_opposite_the_dip():
    points = equal_area(poles_of([0, 90, 50], [0, 90, 180]))
    np.testing.assert_allclose(points, [[0, 0], [-1, 0], [0, np.sqrt(2) * np.sin(np.radians(25))]], atol=1e-12)
