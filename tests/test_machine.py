"""What depends on the machine: its GPUs, its limits on memory, its other programs, and PyTorch's private operators."""

import copy
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import log_helpers
import numpy as np
import psutil
import pytest
import torch
from helpers import dice, run_bundle, save, vuggy_cube, write_dataset
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from custom_nets import LithosegError, segment_core, segment_log
from custom_nets.bundle.shipped import SHIPPED
from custom_nets.cli import main
from custom_nets.engines import BlockInferer, make_loss, make_network, make_recipe
from custom_nets.inferers.streaming import kernels
from custom_nets.io.checkpoint import load_model
from custom_nets.networks.simam import SlidingSimAM
from custom_nets.transforms.blocks import BlockCutter
from custom_nets.utils import hardware, memory_limits, threads

QUICK = {"epochs": 1, "steps_per_epoch": 4, "batch_size": 2, "block_size": 24}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture
def gpus(monkeypatch):
    """Pretends that there are GPUs of the given capabilities."""

    def install(*capabilities, built=("sm_75", "sm_80", "sm_90")):
        answers = {
            "is_available": lambda: True,
            "device_count": lambda: len(capabilities),
            "current_device": lambda: 0,
            "get_arch_list": lambda: list(built),
            "get_device_capability": lambda device: capabilities[getattr(device, "index", device)],
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        hardware.usable_gpus.cache_clear()

    yield install
    hardware.usable_gpus.cache_clear()


@pytest.mark.parametrize(
    ("capabilities", "device", "dtype"),
    [
        ([(6, 1)], "cpu", None),
        ([(12, 0)], "cpu", None),
        ([(7, 5)], "cuda:0", torch.float16),
        ([(8, 9)], "cuda:0", torch.bfloat16),
        ([(6, 1), (9, 0)], "cuda:1", torch.bfloat16),
    ],
)
def test_auto_takes_a_gpu_that_has_kernels(gpus, capabilities, device, dtype):
    gpus(*capabilities)
    assert str(chosen := hardware.pick_device()) == device
    assert dtype is None or hardware.fast_dtype(chosen) == dtype
    if device != "cuda:0":
        with pytest.raises(LithosegError, match="not available"):
            hardware.pick_device("cuda:0")


def test_ptx_serves_later_gpus_and_each_process_takes_the_next(gpus, monkeypatch):
    gpus((12, 0), (12, 0), built=("sm_90", "compute_90"))
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert str(hardware.pick_device()) == "cuda:1"


def test_a_prefetching_thread_works_on_its_own_gpu(monkeypatch):
    current = threading.local()

    @contextmanager
    def device(chosen):
        current.index = chosen.index
        yield

    monkeypatch.setattr(torch.cuda, "device", device)
    seen = hardware.prefetched_for(torch.device("cuda:2"), (current.index for _ in range(3)))
    assert list(seen) == [2, 2, 2] and not hasattr(current, "index")


def test_no_average_pool_pads_by_itself(shipped_log):
    paddings = []

    class Noting(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            if function is F.avg_pool2d:
                paddings.append(arguments[3] if len(arguments) > 3 else (keywords or {}).get("padding", 0))
            return function(*arguments, **keywords or {})

    with Noting():
        shipped_log.network(torch.zeros(1, 4, 64, 64))
    assert len(paddings) >= 7 and not any(paddings)
    x = torch.randn(2, 3, 7, 9)
    mean, square = (F.avg_pool2d(v, 5, 1, 2, count_include_pad=False) for v in (x, x * x))
    torch.testing.assert_close(
        SlidingSimAM()(x), x * ((x - mean) ** 2 / (4 * (square - mean**2 + 1e-4)) + 0.5).sigmoid()
    )
    torch.testing.assert_close(shipped_log.network.pool(x), F.avg_pool2d(x, 4, 2, 1))


def failing_at(call, error, original):
    calls = iter(range(10**6))

    def function(*arguments):
        if next(calls) == call:
            raise error
        return original(*arguments)

    return function


def test_an_error_in_the_loaders_thread_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("custom_nets.training.block_dataset.HELD_VOXELS", 0)
    monkeypatch.setattr(BlockCutter, "cut", failing_at(5, LithosegError("the disk has gone"), BlockCutter.cut))
    with pytest.raises(SystemExit, match="the disk has gone"):
        run_bundle("training", dataset_dir=write_dataset(tmp_path / "data"), output_dir=tmp_path, **QUICK)
    assert not list(tmp_path.glob("*.pt"))


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried"), "the GPU has run out of memory; lower --batch_size"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "process has run out of memory; lower --batch"),
        (KeyboardInterrupt(), "Interrupted. Add --resume true"),
    ],
)
def test_a_step_that_cannot_go_on_gets_one_line(tmp_path, monkeypatch, capsys, error, said):
    monkeypatch.setattr(BlockInferer, "__call__", failing_at(5, error, BlockInferer.__call__))
    with pytest.raises(SystemExit) as stop:
        run_bundle(
            "training", dataset_dir=write_dataset(tmp_path / "data"), output_dir=tmp_path, **QUICK | {"epochs": 2}
        )
    shown = capsys.readouterr().err
    assert said in shown + str(stop.value.code) and "Traceback" not in shown and stop.value.code


def forget_limits():
    memory_limits.limit_bytes.cache_clear()
    memory_limits.working_bytes.cache_clear()


@pytest.fixture
def limit(monkeypatch):
    """Has Slurm allow so many megabytes beyond the process's present size."""

    def allow(megabytes):
        size = memory_limits.resident_bytes()
        monkeypatch.setattr(memory_limits, "resident_bytes", lambda: size)
        monkeypatch.setenv("SLURM_MEM_PER_NODE", str(size // 2**20 + megabytes))
        monkeypatch.setattr(memory_limits, "_LEAST_BYTES", 0)
        forget_limits()

    yield allow
    forget_limits()


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "3000000000"}),
        ("0::/", {"memory.max": "3000000000"}),
        ("5:cpu:/x\n4:memory:/docker/hidden", {"memory/memory.limit_in_bytes": "3000000000"}),
    ],
)
def test_a_control_groups_limit_is_shared_among_the_processes(tmp_path, monkeypatch, limit, own, files):
    limit(10**5)
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(memory_limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory_limits, "_GROUPS", tmp_path)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
    assert memory_limits.usable_bytes() == 1e9


def test_under_a_limit_inference_works_in_tiles_or_refuses(limit):
    scan, well = np.tile(vuggy_cube((100, 100, 24))[0], (3, 3, 1)), log_helpers.image_of(log_helpers.draw([(9, 9, 9)]))
    whole = segment_core(scan, amp=False).mask, segment_log(well, amp=False).mask
    limit(400)
    assert dice(segment_core(scan, amp=False).mask, whole[0]) > 0.999
    limit(100)
    assert dice(segment_log(well, amp=False).mask, whole[1]) > 0.99
    limit(20)
    with pytest.raises(LithosegError, match="run out of memory"):
        segment_core(scan, amp=False)


def test_a_step_that_cannot_fit_is_refused_at_the_start(limit, tmp_path):
    data = write_dataset(tmp_path / "data")
    limit(300)
    with pytest.raises(SystemExit, match=r"A training step needs .* lower --batch_size"):
        main(["train", "core", str(data), "--out", str(tmp_path), "--batch_size", "4096"])


@pytest.mark.skipif(not psutil.LINUX, reason="ulimit -v is Linux's")
@pytest.mark.parametrize("megabytes", [300, 1400])
def test_too_little_address_space_gets_one_line(tmp_path, megabytes):
    scan = save(tmp_path / "a.nii", vuggy_cube()[0])
    command = f'ulimit -v {megabytes * 1024}; exec "$0" -m custom_nets core "$1" --out "$2"'
    done = subprocess.run(["sh", "-c", command, sys.executable, scan, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0 or (done.returncode == 1 and "memory" in done.stderr.splitlines()[-1])
    assert "Traceback" not in done.stderr


def test_threads_give_way_to_other_programs_and_come_back(monkeypatch):
    machine = SimpleNamespace(time=0.0, busy=0.0, threads=4)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(threads, "_own_cores", lambda: [0, 1, 2, 3])
    monkeypatch.setattr(threads, "_others_seconds", lambda: (machine.time, machine.busy))
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: machine.time))
    monkeypatch.setattr(threads._threads, "sample", (0.0, 0.0))
    monkeypatch.setattr(threads._threads, "free", 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: machine.threads)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: setattr(machine, "threads", count))

    def after_a_second_with(busy_cores):
        machine.time, machine.busy = machine.time + 1, machine.busy + busy_cores
        threads.fit_threads()
        return machine.threads

    with threads.sharing_cores():
        assert [after_a_second_with(busy) for busy in (0.2, 0.7, 0, 2.1, 4)] == [4, 3, 4, 2, 1]
    assert machine.threads == 4 == after_a_second_with(3)
    monkeypatch.setitem(os.environ, "OMP_NUM_THREADS", "4")
    with threads.sharing_cores():
        assert after_a_second_with(3) == 4


@pytest.mark.parametrize("fault", ["absent", "wrong"])
def test_without_working_private_operators_the_public_ones_give_the_mask(monkeypatch, request, fault):
    scan = vuggy_cube()[0]
    expected, fused, byte_kernel = segment_core(scan, amp=False).mask, kernels._fused, kernels._byte_kernel
    for check in (kernels._fuses, kernels._takes_bytes):
        check.cache_clear()
        request.addfinalizer(check.cache_clear)
    if fault == "absent":
        monkeypatch.setattr(torch.ops, "mkldnn", None, raising=False)
        monkeypatch.setattr(torch.ops, "onednn", None, raising=False)
    else:
        monkeypatch.setattr(kernels, "_fused", lambda *given, **more: fused(*given, **more) + 1)
        monkeypatch.setattr(kernels, "_byte_kernel", lambda weight, *more: byte_kernel(-weight, *more))
    assert not kernels.has_byte_kernels(torch.device("cpu"))
    assert dice(segment_core(scan, amp=False).mask, expected) > 0.999


@needs_cuda
@pytest.mark.parametrize("job", SHIPPED)
@pytest.mark.parametrize(("amp", "tolerance"), [(False, 0.02), (True, 0.25)])
def test_cuda_gives_the_cpus_gradients(job, amp, tolerance):
    torch.manual_seed(0)
    recipe = make_recipe(job=job, start=load_model(SHIPPED[job], job))
    x = torch.randn(2, recipe.channels, *recipe.block_size)
    layout, gradients = torch.channels_last_3d if job == "core" else torch.channels_last, []
    for device, fast in (("cpu", False), ("cuda", amp)):
        network = copy.deepcopy(make_network(recipe)).to(device, memory_format=layout)
        logits = BlockInferer(fast)(x.to(device, memory_format=layout), network)
        (1024 * make_loss(recipe)(logits, (x[:, :1] < -1).to(device, torch.int8))).backward()
        gradients.append([parameter.grad.cpu() for parameter in network.parameters() if parameter.shape[1:]])
    assert all((exact - found).norm() <= tolerance * exact.norm() for exact, found in zip(*gradients, strict=True))


@needs_cuda
@pytest.mark.parametrize("capability", [(7, 0), None], ids=["float16", "native"])
def test_cuda_resumes_under_mixed_precision(tmp_path, monkeypatch, capability):
    hardware.usable_gpus()
    if capability:
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    options = QUICK | {"dataset_dir": write_dataset(tmp_path / "data"), "epochs": 2, "steps_per_epoch": 10}
    run_bundle("training", output_dir=tmp_path / "whole", device="cuda", **options)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(BlockInferer, "__call__", failing_at(13, KeyboardInterrupt(), BlockInferer.__call__))
        run_bundle("training", output_dir=tmp_path / "broken", device="cuda", **options)
    scaler = torch.load(tmp_path / "broken" / "resume.pt", weights_only=True)["trainer"]["scaler"]
    assert bool(scaler) == (hardware.fast_dtype(torch.device("cuda:0")) == torch.float16)
    run_bundle("training", output_dir=tmp_path / "broken", device="cuda", resume=True, **options)
    start, whole, broken = (
        torch.nn.utils.parameters_to_vector(load_model(path).network.parameters())
        for path in (SHIPPED["core"], *(tmp_path / run / "model_last.pt" for run in ("whole", "broken")))
    )
    assert (whole - broken).norm() < 0.25 * (whole - start).norm()
