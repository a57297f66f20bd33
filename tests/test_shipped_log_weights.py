import hashlib
import json

import numpy as np
import pytest
import torch
from helpers import dice
from log_helpers import PLANES, draw, image_of
from pick_matching import count_kept, pair_up

from custom_nets.analysis.sinusoids import find_sinusoids
from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.inferers import LogInferer
from custom_nets.io.logs import read_log
from custom_nets.simulation import simulate_log
from custom_nets.transforms import scale_log

MASK = draw(PLANES)


@pytest.fixture
def segment(shipped_log):
    def run(pixels, nulls=None, **options):
        return LogInferer(**options).segment(scale_log(np.atleast_3d(pixels), nulls), shipped_log.network)

    return run


def test_the_weights_are_those_that_the_metadata_describes():
    weights = (LOG_BUNDLE / "models" / "model.pt").read_bytes()
    recorded = json.loads((LOG_BUNDLE / "configs" / "metadata.json").read_bytes())["weights"]
    assert hashlib.sha256(weights).hexdigest() == recorded["sha256"] and len(weights) < 5e6


@pytest.mark.parametrize("image", [image_of(MASK), 255 - image_of(MASK), image_of(MASK, noise=25), 200.0 - 150 * MASK])
def test_dark_bright_noisy_and_clean_traces(segment, image):
    mask = segment(image)
    assert dice(mask, MASK) > 0.85 and len(find_sinusoids(mask)) == len(PLANES)


@pytest.mark.parametrize("image", [image_of(MASK & False), np.full((50, 30), 7, np.uint8)])
def test_plain_rock_is_not_marked(segment, image):
    assert segment(image).mean() < 1e-3


def test_unseen_simulated_wells(segment):
    wells = [simulate_log((77, i), 800, fractured=True) for i in range(20)]
    masks = [segment(well.image, well.nulls) for well in wells]
    picks = [find_sinusoids(mask, well.gaps) for mask, well in zip(masks, wells, strict=True)]
    right = sum(len(pair_up(found, well.planes)) for found, well in zip(picks, wells, strict=True))
    assert np.mean([dice(mask, well.label) for mask, well in zip(masks, wells, strict=True)]) > 0.8
    assert right > 0.9 * sum(map(len, picks)) and right > 0.85 * sum(len(well.planes) for well in wells)


def test_tiles_leave_no_seam(segment):
    image = np.tile(image_of(MASK), (2, 1))
    assert dice(segment(image, tile=128, amp=False), segment(image, amp=False)) > 0.995


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_agrees_with_the_cpu(shipped_log, segment):
    on_cpu = segment(image_of(MASK), amp=False)
    shipped_log.network.cuda()
    try:
        assert dice(segment(image_of(MASK)), on_cpu) > 0.995
    finally:
        shipped_log.network.cpu()


def test_the_real_fractured_log(segment, real_data):
    pixels = read_log(real_data / "televiewer" / "optical_fractured.png").pixels
    mask = segment(pixels)
    picks = find_sinusoids(mask)
    assert len(picks) >= 25
    assert mask[372:388, 180:270].mean() > 0.9  # The inside of the wide fracture.
    for rows, roll in ((slice(0, 1428), 101), (slice(237, 1301), 0)):
        moved = segment(np.roll(pixels[rows], roll, axis=1))
        kept, total = count_kept(picks, find_sinusoids(moved), rows, roll)
        assert dice(moved, np.roll(mask[rows], roll, axis=1)) > 0.97 and kept >= 0.95 * total


@pytest.mark.parametrize("name", ["optical_foliated.png", "acoustic_breakouts.tif"])
def test_real_foliation_and_breakouts_are_not_marked(segment, real_data, name):
    log = read_log(real_data / "televiewer" / name)
    mask = segment(log.pixels, log.nulls)
    assert mask.mean() < 0.005 and len(find_sinusoids(mask)) <= 3


def test_real_thick_beds_in_sixteen_sectors_are_not_marked(segment, real_data):
    log = read_log(next((real_data / "lwd_density").glob("*.las")), "ABDCM")
    assert segment(log.pixels, log.nulls).mean() < 0.005
