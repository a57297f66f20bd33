import json
import sys

import nibabel as nib
import numpy as np
import pytest
import zarr
from helpers import save
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from test_volume_formats import DATA, refused, write_tiff

from custom_nets.io.datasets import find_pairs, find_scans
from custom_nets.io.labels import read_mask
from custom_nets.io.volumes import check_same_grid, new_header, open_volume, read_volume, write_volume, zarr_reading
from custom_nets.options.training import ScoreOptions
from custom_nets.pipelines.scoring import score_files

STEPS, ORIGIN = {"x": 20, "y": 30, "z": 50.5}, {"x": 100, "y": -7, "z": 0.25}


def write_ome(path, data=DATA, axes="zyx", version=3, unit="micrometer", more=None, **options):
    """As the specification lays it out, with zarr's own writer."""
    own = "xyz" + "".join(name for name in axes if name not in "xyz")
    values = data.reshape(data.shape + (1,) * (len(own) - data.ndim)).transpose([own.index(name) for name in axes])
    steps = [
        {"type": "scale", "scale": [STEPS.get(name, 1) for name in axes]},
        {"type": "translation", "translation": [ORIGIN.get(name, 0) for name in axes]},
    ]
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    image = {
        "axes": [{"name": name} | kinds.get(name, {"type": "space", "unit": unit}) for name in axes],
        "datasets": [{"path": "s0", "coordinateTransformations": steps}],
    } | (more or {})
    fields = {"ome": {"version": "0.5", "multiscales": [image]}} if version == 3 else {"multiscales": [image]}
    group = zarr.create_group(path, zarr_format=version, attributes=fields, overwrite=True)
    group.create_array("s0", data=values, **{"chunks": (3,) * len(axes)} | options)
    return path


def change(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


@settings(max_examples=15)
@given(st.sampled_from(["", "c", "tc"]), st.permutations("xyz"), st.sampled_from([2, 3]), st.slices(7))
def test_axes_are_found_by_name(tmp_path_factory, others, spatial, version, zs):
    volume = open_volume(write_ome(tmp_path_factory.mktemp("a") / "a.zarr", DATA, others + "".join(spatial), version))
    assert np.array_equal(volume.data[:, 1:, zs], DATA[:, 1:, zs]) and volume.data.dtype == np.uint16
    assert volume.spacing_mm == pytest.approx((0.02, 0.03, 0.0505))
    assert np.array_equal(volume.header.get_best_affine()[:3, 3], (-100, 7, 0.25))


def test_shards_byte_orders_bare_arrays_and_an_overall_scale(tmp_path):
    overall = {"coordinateTransformations": [{"type": "scale", "scale": [2, 1, 1]}]}
    volume = read_volume(write_ome(tmp_path / "a.zarr", more=overall, shards=(6, 6, 6)))
    assert np.array_equal(volume.data, DATA) and volume.spacing_mm == pytest.approx((0.02, 0.03, 0.101))
    volume = read_volume(write_ome(tmp_path / "b.zarr", DATA.astype(">u2"), version=2, unit=None))
    assert np.array_equal(volume.data, DATA) and volume.data.dtype.isnative and volume.spacing_mm is None
    for data in (DATA, DATA[..., 0]):
        zarr.create_array(tmp_path / "c.zarr", data=data.T, overwrite=True)
        assert np.array_equal(read_volume(tmp_path / "c.zarr").data, np.atleast_3d(data))


def test_each_chunk_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(zarr_reading, "_RUN_BYTES", 0)
    monkeypatch.setattr("custom_nets.io.volumes.stream._HELD_BYTES", 0)
    source = open_volume(write_ome(tmp_path / "a.zarr", np.tile(DATA, 4), chunks=(10, 8, 9))).data
    keys, get = [], zarr.storage.LocalStore.get
    monkeypatch.setattr(
        zarr.storage.LocalStore, "get", lambda self, key, *a, **k: keys.append(key) or get(self, key, *a, **k)
    )
    for z in range(12, 28, 4):
        source[:, :, z : z + 4]
    assert keys == ["c/1/0/0", "c/2/0/0"]


def test_bad_stores_are_named(tmp_path, monkeypatch):
    path = tmp_path / "a.zarr"
    refused(path, "no such folder")
    refused(write_ome(path, np.stack([DATA] * 2, 3), "czyx"), "several channels")
    refused(write_ome(path, more={"datasets": [{"path": "../b.zarr"}]}), "outside its folder")
    refused(write_ome(path, more={"datasets": [{"path": "s1"}]}), "not one OME-Zarr image")
    refused(write_ome(path, more={"coordinateTransformations": [{"type": "scale", "scale": [0, 1, 1]}]}), "zero")
    (write_ome(path) / "s0/c/2/0/0").write_bytes(b"cut")
    refused(path, "truncated")
    change(path / "s0/zarr.json", shape=[10**4] * 3)
    refused(path, "past the limit")
    inner = {"codecs": [{"name": "numcodecs.pickle", "configuration": {}}]}
    change(path / "s0/zarr.json", codecs=[{"name": "sharding_indexed", "configuration": inner}])
    refused(path, "codec 'pickle'")
    change(write_ome(path, version=2) / "s0/.zarray", filters=[{"id": "pickle"}])
    refused(path, "codec 'pickle'")
    write_ome(path)
    monkeypatch.setitem(sys.modules, "zarr", None)
    refused(path, "pip install zarr")


def test_a_mask_overlays_its_scan_at_every_level(tmp_path):
    data = np.random.default_rng(0).integers(0, 2, (600, 5, 70), np.uint8)
    scan = open_volume(write_ome(tmp_path / "a.zarr", data, chunks=(70, 5, 600)))
    write_volume(path := tmp_path / "a_seg.ome.zarr", np.array_split(data > 0, 3, axis=2), scan.header)
    group = zarr.open_group(path, mode="r")
    (image,) = group.attrs["multiscales"]
    assert image["version"] == "0.4" and group.metadata.zarr_format == 2 and (path / "0/2/0/2").is_file()
    assert image["axes"] == [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    for stride, level in zip((1, 2, 4), image["datasets"], strict=True):
        assert np.array_equal(group[level["path"]][:], data.T[::stride, ::stride, ::stride])
        assert level["coordinateTransformations"] == [
            {"type": "scale", "scale": [STEPS[name] * stride for name in "zyx"]},
            {"type": "translation", "translation": [ORIGIN[name] for name in "zyx"]},
        ]
    check_same_grid(scan, open_volume(path))


def test_a_mask_pairs_with_a_turned_or_unplaced_label(tmp_path):
    mask, affine = (DATA > 2000).astype(np.uint8), np.eye(4)
    affine[:3, :3], affine[:3, 3] = Rotation.from_rotvec([0.3, 1, 2]).as_matrix() * (0.2, 0.3, 0.5), (4, -5, 6)
    nib.save(nib.Nifti1Image(mask, affine), turned := tmp_path / "a.nii")
    write_volume(tmp_path / "a.zarr", [mask], read_volume(turned).header)
    write_volume(tmp_path / "b.zarr", [mask], read_volume(write_tiff(tmp_path / "b.tif", mask)).header)
    assert np.allclose(read_volume(tmp_path / "a.zarr").header.get_best_affine(), affine, atol=1e-6)
    for name in ("a.zarr", "b.zarr"):
        assert np.array_equal(read_mask(tmp_path / name).data, mask)
        assert score_files(tmp_path / name, turned, ScoreOptions.read())["dice"] == 1


def test_missing_slices_are_not_written_as_zeros(tmp_path):
    with pytest.raises(ValueError, match="7 slices, but 3"):
        write_volume(tmp_path / "a.zarr", [DATA[..., :3] > 0], new_header(DATA.shape, (1, 1, 1)))


def test_a_zarr_folder_is_a_scan(tmp_path):
    scans = {"a": write_ome(tmp_path / "images/a.ome.zarr"), "b": save(tmp_path / "images/b.nii", DATA)}
    write_volume(tmp_path / "images/b_seg.ome.zarr", [DATA > 0], new_header(DATA.shape, (1, 1, 1)))
    assert find_scans([tmp_path]) == find_scans([tmp_path / "images"]) == find_scans(scans.values()) == scans
    label = write_ome(tmp_path / "labels/a.zarr")
    assert find_pairs(tmp_path)["a"] == (scans["a"], label)
