"""The script that compares the papers' networks with their peers."""

import csv

import pytest
import torch
from compare import main
from compared_networks import core_networks, log_networks
from log_helpers import write_dataset

NETWORKS = [
    (block, *pair)
    for make, block in ((core_networks, (32, 32, 24)), (log_networks, (48, 32)))
    for pair in make(block, 4).items()
]


@pytest.mark.parametrize(("block", "name", "build"), NETWORKS, ids=[f"{len(n[0])}D {n[1]}" for n in NETWORKS])
def test_every_network_gives_logits_that_depend_on_all_its_weights(block, name, build):
    torch.manual_seed(0)
    network, x = build(), torch.randn(2, 1, *block)
    (logits := network(x)).square().mean().backward()
    used = sum(p.numel() for p in network.parameters() if p.grad is not None and p.grad.isfinite().all())
    assert logits.shape == x.shape and used > 0.8 * sum(p.numel() for p in network.parameters())


def test_a_comparison_writes_its_table_and_does_not_repeat_finished_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("compare.engines.BlockDataset.steps_per_epoch", 2)
    words = [
        "log",
        str(tmp_path),
        f"--dataset_dir={write_dataset(tmp_path / 'data')}",
        "--epochs=1",
        "--networks",
        "U-Net",
    ]
    main(words)
    first = (tmp_path / "table.csv").read_text()
    main([*words, "narrow U-Net"])
    second = (tmp_path / "table.csv").read_text()
    assert second.startswith(first)
    wide, narrow = csv.DictReader(second.splitlines())
    assert float(wide["parameters_m"]) == pytest.approx(4 * float(narrow["parameters_m"]), rel=0.02)
    with pytest.raises(SystemExit, match="other data or options"):
        main([*words, "--epochs=2"])
