"""ONNX and TorchScript against PyTorch, and the example that needs neither PyTorch nor this package."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
import torch
from helpers import dice, save_bundle, vuggy_cube
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from custom_nets import segment_log
from custom_nets.bundle import onnx_export
from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.io.checkpoint import Model, load_model
from custom_nets.networks import NETWORKS
from custom_nets.simulation import simulate_log
from custom_nets.transforms import scale_log, survey

ROOT = Path(__file__).parent.parent
BUNDLES = {"core": KARST_BUNDLE, "log": LOG_BUNDLE}
NARROW_PAPER = {
    "core": {"features": ((8, 8, 16), (8, 16), (8, 8)), "head_features": (16, 8)},
    "log": {"features": (4, 8, 8)},
}
WITHOUT_OURS = """
import runpy, sys
sys.modules.update(dict.fromkeys(["torch", "custom_nets", "scipy", "monai", "onnx"]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def export(job, path, *options):
    main(["export", job, "--out", str(path), *map(str, options)])
    return path


def runner(path):
    session = onnx_export.onnx_runtime().InferenceSession(path)
    return lambda image: session.run(["logits"], {"image": image.numpy()})[0]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return {job: export(job, tmp_path_factory.mktemp("onnx") / f"{job}.onnx") for job in BUNDLES}


@pytest.fixture(scope="module", params=BUNDLES)
def trained(request, tmp_path_factory):
    """A bundle with the layers of the preset paper."""
    job, folder = request.param, tmp_path_factory.mktemp("trained")
    torch.manual_seed(0)
    network = NETWORKS[job](**NARROW_PAPER[job])
    for name, parameter in network.named_parameters():
        if "offsets" in name:
            torch.nn.init.normal_(parameter)
    with torch.no_grad():
        for _ in range(20):  # Without statistics in its norms, its output hardly depends on its input.
            network(torch.randn(2, 1, *[16] * (3 if job == "core" else 2)))
    network.eval()
    save_bundle(folder, Model(network, "paper", "minmax" if job == "core" else "grey"), BUNDLES[job])
    return job, folder, network


@pytest.mark.parametrize("size", [(48, 40, 32), (37, 51, 29), (256, 128), (301, 173)])
@torch.no_grad()
def test_onnx_masks_are_pytorchs(exported, shipped, shipped_log, size):
    if len(size) == 3:
        job, model, image = "core", shipped, survey(vuggy_cube(size)[0]).greys((slice(None),) * 3)[None]
    else:
        well = simulate_log(3, *size, "optical", fractured=True)
        job, model, image = "log", shipped_log, scale_log(well.image, well.nulls).read(*(slice(0, n) for n in size))
    image = torch.from_numpy(np.ascontiguousarray(image))[None]
    expected = model.network(image).numpy() > 0
    assert 0.005 < expected.mean() < 0.5
    assert dice(runner(exported[job])(image) > 0, expected) >= 0.999


def test_a_trained_bundle_exports_for_any_size(trained, tmp_path):
    job, folder, network = trained
    run = runner(export(job, tmp_path / "own.onnx", "--bundle", folder))

    @settings(max_examples=25)
    @given(st.integers(1, 2), st.tuples(*[st.integers(1, 21)] * (3 if job == "core" else 2)))
    def agrees(batch, size):
        image = torch.randn(batch, 1, *size)
        np.testing.assert_allclose(run(image), network(image).detach(), atol=1e-4, rtol=1e-4)

    agrees()


def test_the_file_describes_its_model_and_not_its_machine(exported):
    for job, path in exported.items():
        content = path.read_bytes()
        for private in (ROOT, path.parent, sys.prefix, "site-packages", "custom_nets", ".py("):
            assert str(private).encode() not in content
        about = onnx_export.onnx_runtime().InferenceSession(path).get_modelmeta().custom_metadata_map
        metadata = json.loads((BUNDLES[job] / "configs" / "metadata.json").read_bytes())
        assert (about["job"], about["weights_sha256"]) == (job, metadata["weights"]["sha256"])


def test_a_file_is_not_replaced_unasked_nor_by_a_wrong_export(exported, tmp_path, monkeypatch):
    (path := tmp_path / "log.onnx").write_bytes(b"someone's model")
    with pytest.raises(SystemExit, match="so it stays"):
        export("log", path)
    path.write_bytes(earlier := exported["core"].read_bytes())
    trace = onnx_export._trace
    monkeypatch.setattr(
        onnx_export,
        "_trace",
        lambda model, job: trace(replace(model, network=NETWORKS[job](**model.network.arguments)), job),
    )
    with pytest.raises(SystemExit, match="not written, as ONNX Runtime's logits differ"):
        export("log", path, "--overwrite")
    assert path.read_bytes() == earlier


@torch.no_grad()
def test_ckpt_export_gives_torchscript_for_any_size(trained, tmp_path):
    job, folder, _ = trained
    for bundle in (BUNDLES[job], folder):
        config, path = bundle / "configs" / "inference.json", tmp_path / "model.ts"
        monai.bundle.ckpt_export("network_def", str(path), config_file=str(config), bundle_root=str(bundle))
        network, script = load_model(bundle, job).network, torch.jit.load(path)
        for size in ((16, 24, 8), (33, 5, 19)):
            image = torch.randn(2, network.arguments["in_channels"], *size[: 3 if job == "core" else 2])
            torch.testing.assert_close(script(image), network(image), atol=1e-4, rtol=1e-4)


def example_dice(model, image, out):
    script = ROOT / "examples" / "segment_log_onnx.py"
    subprocess.run([sys.executable, "-c", WITHOUT_OURS, script, model, image, out], check=True)
    return dice(np.asarray(Image.open(out)), segment_log(image, amp=False).mask)


def test_the_example_gives_our_mask(exported, tmp_path):
    well = simulate_log((20, 0), 1100, 120, "optical", fractured=True)
    Image.fromarray(well.image).save(tmp_path / "well.png")
    assert example_dice(exported["log"], tmp_path / "well.png", tmp_path / "mask.png") >= 0.999


def test_the_example_gives_our_mask_of_a_real_log(exported, real_data, tmp_path):
    image = real_data / "televiewer" / "optical_fractured.png"
    assert example_dice(exported["log"], image, tmp_path / "mask.png") >= 0.999
