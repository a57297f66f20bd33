"""The streamed network against the plain one, in every arithmetic, and in shares, tiles and retries."""

import copy
import gc
import weakref
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import ball, dice, image_of, load
from hypothesis import given, settings
from hypothesis import strategies as st

from custom_nets.inferers import SlabInferer, planning, slab_inferer
from custom_nets.inferers.streaming import StreamedNetwork, can_stream, kernels
from custom_nets.inferers.streaming.calibration import probe
from custom_nets.inferers.streaming.kernels import has_byte_kernels
from custom_nets.inferers.streaming.stream import Stream
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.networks.presets import COMPACT
from custom_nets.simulation import Scanner, simulate_core
from custom_nets.transforms import survey
from custom_nets.utils.conventions import UNLABELLED, LithosegError

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not has_byte_kernels(CPU), reason="no 8-bit convolutions on this CPU")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
SIZES = [
    {"features": ((4, 6, 8), (4,), (2,)), "head_features": (4,)},
    {"features": ((8, 4, 4, 4),), "head_features": (), "attention_kernel": 0},
    {"features": ((3, 5), (2, 3)), "head_features": (4, 3), "attention_kernel": 5, "patch_size": 1},
]


def random_network(**arguments):
    torch.manual_seed(0)
    network = MultiScaleAttentionUNet(**COMPACT | arguments)
    network(torch.randn(2, 1, 16, 16, 16) + 0.5)  # Moves the norms' statistics.
    return network.eval().requires_grad_(False)


def small_paper():
    network = random_network(features=((8, 8),), head_features=(8,), head_norm="group")
    network.head[-1].bias.zero_()
    return network


def streamed_logits(network, volume, thickness):
    streamed = StreamedNetwork(network, torch.float32)
    logits = torch.cat(list(streamed.logits(volume.split(thickness * streamed.stride), volume.shape)))
    return logits[*map(slice, volume.shape)]


def codes(inferer, scan, network, **options):
    return np.concatenate(list(inferer.slabs(scan, network, **options)), axis=2)


@pytest.fixture(scope="module")
def long_plug():
    return survey(simulate_core(3, (45, 50, 203), "air", Scanner(noise=0.2), solid=False).image)


@settings(max_examples=25)
@given(st.sampled_from(SIZES), st.tuples(*[st.integers(1, 45)] * 3), st.integers(1, 3))
def test_streaming_gives_the_plain_networks_logits(sizes, shape, thickness):
    network, volume = random_network(**sizes), torch.randn(shape)
    expected = network(volume.permute(2, 1, 0)[None, None])[0, 0].permute(2, 1, 0)
    torch.testing.assert_close(streamed_logits(network, volume, thickness), expected, atol=1e-4, rtol=1e-4)


def test_streaming_without_onednn(monkeypatch):
    network, volume = random_network(**SIZES[0]), torch.randn(24, 41, 30)
    expected = streamed_logits(network, volume, 1)
    monkeypatch.setattr(kernels, "_STRIP_POSITIONS", 200)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    torch.testing.assert_close(streamed_logits(network, volume, 1), expected, atol=1e-4, rtol=1e-4)
    assert SlabInferer(int8=True).precision(network, (512,) * 3) != "int8"


@pytest.mark.parametrize("change", [{"act": "leakyrelu"}, {"norm": "group"}, {"pool": True}, {"separable": True}])
def test_other_networks_are_not_taken_for_compact(change):
    network, volume = random_network(**SIZES[0] | change), torch.randn(1, 1, 32, 24, 24)
    assert not can_stream(network)
    torch.testing.assert_close(SlabInferer(amp=False)(volume, network), network(volume), atol=1e-4, rtol=1e-4)


def test_what_a_stream_holds_does_not_grow_with_its_length():
    stream, held = Stream(StreamedNetwork(random_network(**SIZES[0]), torch.float32).layers, (800, 8, 8)), []
    for _ in range(60):
        assert sum(map(len, stream.push(torch.zeros(8, 8, 8)))) <= 8
        queued = [piece for queues in stream.queues.values() for queue in queues for piece in queue.pieces]
        carried = [one.held for one in stream.progress.values() if one.held is not None]
        held.append(sum(piece.untyped_storage().nbytes() for piece in queued + carried))
    assert 0 < held[59] == held[20]
    last = [len(logits) for _ in range(40) for logits in stream.push(torch.zeros(8, 8, 8))]
    assert max(last) <= 12 and stream.progress[stream.layers[-1]].done == 800


@needs_int8
@pytest.mark.parametrize("largest", [63, None], ids=["as without VNNI", "this CPU"])
def test_8_bits_cost_at_most_0_002_dice(shipped, monkeypatch, largest):
    if largest:
        monkeypatch.setattr(kernels, "largest_weight", lambda: largest)
    losses = []
    for seed in range(6):
        core = simulate_core(seed, (80, 80, 64), solid=False, mixture="karst")
        scan = survey(core.image)
        fast, exact = (
            inferer.segment(scan, shipped.network).array()
            for inferer in (SlabInferer(int8=True), SlabInferer(amp=False))
        )
        losses.append(dice(exact, core.label) - dice(fast, core.label))
    assert np.mean(losses) <= 0.002 and 0 < max(losses) < 0.005


@needs_int8
def test_8_bits_cancel_the_mean_error_of_coarse_weights_on_their_probe(shipped, monkeypatch):
    monkeypatch.setattr(kernels, "largest_weight", lambda: 15)
    volume = probe(-2).permute(2, 1, 0)[None, None]
    with torch.no_grad():
        exact = shipped.network(volume)
    errors = (SlabInferer(int8=True)(volume, shipped.network) - exact)[exact.abs() < 2]
    assert errors.mean().abs() < 1e-3 and errors.std() > 0.05


@needs_int8
def test_8_bits_cost_at_most_0_002_dice_on_a_real_core(shipped, real_data):
    image, label = (load(real_data / "fractured_core" / part / "core.nii.gz") for part in ("images", "labels"))
    masks = (
        SlabInferer(**how).segment(survey(image), shipped.network).array() for how in ({"int8": True}, {"amp": False})
    )
    fast, exact = (dice(mask[label != 2], label[label != 2]) for mask in masks)
    assert exact - fast <= 0.002


@needs_int8
@pytest.mark.parametrize("noise", [0, 0.02, 0.2])
def test_8_bits_find_no_voids_around_metal(shipped, noise):
    density = 1 + 9 * (ball((64, 64, 48), (20, 30, 20), 2) | ball((64, 64, 48), (44, 40, 24), 9))
    scan = survey(image_of(density, noise), sample="box")
    assert SlabInferer(int8=True).segment(scan, shipped.network).array().mean() < 0.0005


@needs_int8
def test_8_bits_are_for_large_scans_and_never_replace_float32(shipped):
    assert SlabInferer().precision(shipped.network, (512, 512, 512)) == "int8"
    assert SlabInferer().precision(shipped.network, (256, 256, 256)) != "int8"
    assert SlabInferer(amp=False, int8=True).precision(shipped.network, (512, 512, 512)) == "float32"


@pytest.mark.parametrize(
    "options", [{"int8": True}, {"amp": False}, {"tile": (24, 64, 64)}, {"window": 32, "amp": False}], ids=str
)
def test_shares_join_to_the_result_of_one_process(shipped, long_plug, options):
    network, inferer = small_paper() if "window" in options else shipped.network, SlabInferer(**options)
    whole = codes(inferer, long_plug, network)
    assert whole.shape == long_plug.source.shape and whole.any()
    shares = [codes(inferer, long_plug, network, share=(rank, 3)) for rank in range(3)]
    assert np.array_equal(np.concatenate(shares, axis=2), whole)


@pytest.mark.parametrize("axis", range(3))
def test_a_sparse_label_is_segmented_where_it_is_labelled(shipped, long_plug, axis):
    label = np.full(long_plug.source.shape, UNLABELLED, np.int8)
    label.swapaxes(0, axis)[[20, 25] if axis < 2 else [20, 180]] = 0
    inferer = SlabInferer(amp=False)
    sparse, whole = (codes(inferer, long_plug, shipped.network, label=given) > 127 for given in (label, None))
    assert dice(sparse[label == 0], whole[label == 0]) > 0.995
    assert sparse.sum() < whole.sum()


@given(st.integers(1, 5000), st.integers(1, 5000), st.sampled_from([torch.int8, torch.float32]), st.floats(1e8, 1e11))
def test_a_planned_tile_fits_its_room(nx, ny, dtype, room):
    bounds = [(0, nx), (0, ny), (0, 300)]
    network = SimpleNamespace(dtype=dtype, carried_bytes=600 * dtype.itemsize, slice_bytes=50 * dtype.itemsize)
    tile = [planning.fitting_side(bounds, 32, network, CPU, room) or 10_000] * 3
    xs, ys, _ = planning.tile_spans((nx, ny, 300), bounds, tile, 32, 8, None)
    area = np.prod([max(span.read.stop - span.read.start for span in spans) for spans in (xs, ys)])
    assert area * 1000 * dtype.itemsize <= room
    assert len(xs) * len(ys) == 1 or nx * ny * 1000 * dtype.itemsize > min(room, 2e9)


def test_running_out_of_memory_goes_on_with_less(shipped, long_plug, monkeypatch):
    inferer, pieces, rooms = SlabInferer(amp=False), SlabInferer._pieces, []
    expected = codes(inferer, long_plug, shipped.network)

    def failing(self, job, network):
        rooms.append(job.room)
        for i, piece in enumerate(pieces(self, replace(job, room=min(job.room, 1.6e7)), network)):
            if i == 2 and len(rooms) < 3:
                raise torch.OutOfMemoryError
            yield piece

    monkeypatch.setattr(SlabInferer, "_pieces", failing)
    assert dice(codes(inferer, long_plug, shipped.network) > 127, expected > 127) > 0.9999
    assert rooms == [rooms[0], rooms[0] / 2, rooms[0] / 4]
    rooms.clear()
    monkeypatch.setattr(slab_inferer, "_RETRIES", 2)
    with pytest.raises(LithosegError, match="out of memory"):
        codes(inferer, long_plug, shipped.network)


def test_a_retry_finds_the_failed_pass_freed(shipped, long_plug, monkeypatch):
    uploads, streams, alive, push = count(), weakref.WeakSet(), [], Stream.push

    def failing(values, device):
        if next(uploads) == 3:
            raise torch.OutOfMemoryError
        return values

    def watched(self, slab):
        streams.add(self)
        alive.append(len(streams))
        return push(self, slab)

    monkeypatch.setattr(slab_inferer, "upload", failing)
    monkeypatch.setattr(slab_inferer, "slab_thickness", lambda *_: 16)
    monkeypatch.setattr(Stream, "push", watched)
    gc.disable()
    try:
        codes(SlabInferer(amp=False), long_plug, shipped.network)
    finally:
        gc.enable()
    assert next(uploads) > 4 and max(alive) == 1


@needs_cuda
@pytest.mark.parametrize("options", [{}, {"amp": False}, {"tile": 64}], ids=str)
def test_cuda_gives_the_cpus_mask(shipped, options):
    scan = survey(simulate_core(4, (150, 141, 133), "masked", Scanner(noise=0.2), solid=False).image)
    expected = SlabInferer(amp=False).segment(scan, shipped.network).array()
    assert dice(SlabInferer(**options).segment(scan, copy.deepcopy(shipped.network).cuda()).array(), expected) >= 0.998


@needs_cuda
def test_cuda_blends_windows_as_the_cpu_does():
    network, volume = small_paper(), torch.randn(1, 1, 50, 37, 61)
    expected = SlabInferer(window=24, amp=False)(volume, network)
    torch.testing.assert_close(SlabInferer(window=24)(volume, network.cuda()), expected, atol=0.05, rtol=0.02)


@needs_cuda
def test_cuda_finishes_in_far_less_memory_than_it_reports(shipped):
    scan = survey(simulate_core(4, (256, 256, 160), "cube", Scanner(noise=0.2), solid=False).image)
    network = copy.deepcopy(shipped.network).cuda()
    expected = SlabInferer().segment(scan, network).array()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(3e8 / torch.cuda.mem_get_info()[1])
    try:
        assert dice(SlabInferer().segment(scan, network).array(), expected) >= 0.998
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
