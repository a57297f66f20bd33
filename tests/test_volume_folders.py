import numpy as np
import pytest
from helpers import save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_volume_formats import DATA, WRITERS, refused, write_dicom, write_itk, write_slices, write_tiff

from custom_nets.engines import list_labelled
from custom_nets.io.datasets import LOGS, find_pairs, find_scans
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source
from custom_nets.io.volumes import read_volume, write_volume
from custom_nets.transforms import LoadCored
from custom_nets.utils.conventions import LithosegError

GREYS = (DATA // 16).astype(np.uint8)


def touch(folder, *names):
    for name in names:
        (folder / name).write_bytes(b"\0" * 8)


def picture(path, colour=0):
    Image.new("RGB", (5, 5), colour).save(path)
    return path


@given(
    st.sampled_from(["{}.png", "core 12_{:03}.PNG", "z{}_16bit.tif", "2024-06-01 a{:02}.ome.tif", "{0}_at_{0}5um.png"]),
    st.integers(0, 999),
    st.sampled_from([1, 1, 10]),
    st.none() | st.integers(1, 5),
)
def test_slices_are_in_natural_order_and_a_gap_is_named(tmp_path_factory, name, first, step, gap):
    numbers = range(first, first + 7 * step, step)
    folder = write_slices(tmp_path_factory.mktemp("slices"), DATA, name, numbers)
    if gap is None:
        volume = read_volume(folder)
        assert np.array_equal(volume.data, DATA) and ("steps of 10" in str(volume.notes)) == (step == 10)
    else:
        (folder / name.format(numbers[gap])).unlink()
        refused(folder, f"slice {numbers[gap]} is missing")


def test_a_scanner_s_folder_is_one_scan(tmp_path):
    folder = write_slices(tmp_path / "Plug 3.5", GREYS, "plug_rec{:08}.bmp")
    write_slices(folder, np.resize(DATA, (4, 4, 30)), "plug_{:04}.tif")
    write_slices(folder / "projections")
    touch(folder, "plug_rec.log", "Thumbs.db", "._plug_rec00000005.bmp", "offsets.raw")
    for name in ("plug_rec_spr.bmp", "thumbnail.jpg", "plug_pp1.bmp", "plug_pp2.bmp"):
        picture(folder / name)
    volume = read_volume(folder)
    for suffix in ("nii.gz", "tif"):
        write_volume(folder / f"Plug 3.5_seg.{suffix}", [volume.data > 9], volume.header)
    touch(folder, *(f"Plug 3.5_{end}" for end in ("preview.png", "voids.csv", "voids.ply", "report.html")))
    assert find_scans([folder]) == find_scans([tmp_path]) == {"Plug 3.5": folder}
    assert np.array_equal(read_volume(folder).data, GREYS) and "not 34 other pictures" in volume.notes[0]


def test_projections_beside_a_folder_of_reconstructions(tmp_path):
    write_slices(tmp_path, name="plug_{:04}.tif")
    folder = write_slices(tmp_path / "plug_Rec")
    assert find_scans([tmp_path]) == {"plug_Rec": folder}


def test_a_folder_of_scans_in_every_format(tmp_path):
    scans = {kind: write(tmp_path / kind, DATA) for kind, write in WRITERS.items()}
    scans |= {f"plug{i}": write_tiff(tmp_path / f"plug{i}.tif") for i in (1, 2, 4)}
    scans["project 2"] = write_slices(tmp_path / "project 2")
    scans["section"] = picture(tmp_path / "section.png")
    for name in ("photo.jpg", "IMG_1.jpg", "IMG_2.jpg", "nifti.png"):
        picture(tmp_path / name, "orange")
    volume = read_volume(scans["section"])
    for folder in (tmp_path, tmp_path / "out"):
        for name in ("plug1", "plug2", "other1", "other2"):
            with Outputs(folder, name, Source(name)) as outputs:
                with outputs.writing(f"{name}_seg.tif") as path:
                    write_volume(path, [volume.data], volume.header)
                outputs.commit()
            picture(folder / f"{name}_preview.png")
    save(tmp_path / "dicom_seg.nii.gz", DATA)
    assert find_scans([tmp_path]) == scans
    assert find_scans(tmp_path.glob("mhd.*")) == {"mhd": scans["mhd"]}


def test_slices_that_do_not_belong_together(tmp_path):
    folder = write_slices(tmp_path / "a")
    picture(folder / "slice_06.png")
    refused(folder, "slice_06.png and slice_6.png are both slice 6")
    (folder / "slice_06.png").replace(folder / "slice_6.png")
    refused(folder, "slice_6.png: it is 5x5 uint8, but slice_5.png is 9x8 uint16")
    refused(write_slices(folder, GREYS, numbers=[6]), "9x8 uint8")
    refused(
        write_slices(tmp_path / "b", numbers=[1, 2, 6]), "slices 3 to 5 are missing, between slice_2.png and slice_6"
    )
    for name in ("core1_{}.png", "core2_{}.png"):
        write_slices(tmp_path / "c", name=name)
    refused(tmp_path / "c", r"2 sets of slices \(7 from core1_5.png, 7 from core2_5.png\)")


def test_dicom_series_are_not_mixed(tmp_path):
    write_dicom(tmp_path, step=(0, 0, 1))
    write_dicom(tmp_path, DATA[:4, :, :2], "scout{}", SeriesInstanceUID="1.2.4", ImageType=["ORIGINAL", "LOCALIZER"])
    write_dicom(tmp_path, DATA[..., :1], "dose.dcm", SeriesInstanceUID="1.2.5")
    write_dicom(tmp_path, DATA[..., :1], "report", SOPClassUID="1.2.840.10008.5.1.4.1.1.88.67")
    touch(tmp_path, "LICENSE")
    assert find_scans([tmp_path]) == {tmp_path.name: tmp_path} and np.array_equal(read_volume(tmp_path).data, DATA)
    assert find_scans([tmp_path / "IM2"]) == {"IM2": tmp_path / "IM2"}
    assert np.array_equal(read_volume(tmp_path / "IM2").data, DATA[..., 2:3])
    write_dicom(tmp_path, name="sharp{}.dcm", SeriesInstanceUID="1.2.6", SeriesDescription="Bone")
    refused(tmp_path, r"2 DICOM series \(7 from IM0, 7 from sharp0.dcm Bone\)")


@pytest.mark.parametrize("flat", [False, True])
def test_a_data_set_mixes_formats(tmp_path, flat):
    images, labels, mask = tmp_path / "images", tmp_path / "labels", (DATA > 2000).astype(np.uint8)
    if flat:
        pairs = {tmp_path.name: (write_slices(images), write_slices(labels, mask))}
    else:
        pairs = {
            "a": (WRITERS["dicom"](images / "a", DATA), write_tiff(labels / "a.tif", mask)),
            "b": (write_itk(images / "b.mhd", DATA, (2, 3, 4)), write_slices(labels / "b", mask)),
            "c": (images / "c.raw", labels / "c.raw"),
        }
        for path, data in zip(pairs["c"], (DATA, mask), strict=True):
            path.write_bytes(data.tobytes("F"))
    assert find_pairs(tmp_path) == pairs
    for item in list_labelled(tmp_path, None, "9,8,7", "uint16"):
        loaded = LoadCored(voxel_size=None, shape="9,8,7", dtype="uint16")(item)
        assert np.array_equal(loaded["image"], DATA) and np.array_equal(loaded["label"], mask)


@pytest.mark.parametrize("saved", ["labels/a.seg.nrrd", "labels/a.nii.seg.nrrd", "images/a.nii.gz.seg.nrrd"])
@pytest.mark.parametrize("suggested", [False, True])
def test_slicer_s_segmentation_is_the_label(tmp_path, saved, suggested):
    mask, image = (DATA > 2000).astype(np.uint8), write_itk(tmp_path / "images/a.nii.gz")
    other = write_itk(tmp_path / "images/b.nii.gz"), write_itk(tmp_path / "labels/b.nii.gz", mask)
    if suggested:
        write_itk(tmp_path / "labels/a.nii.gz", 0 * mask)
    drawn = write_itk(tmp_path / saved, mask, compressed=True)
    assert find_pairs(tmp_path) == {"a": (image, drawn), "b": other} and list(find_scans([tmp_path])) == ["a", "b"]
    assert np.array_equal(LoadCored()(list_labelled(tmp_path, None)[0])["label"], mask)
    drawn.rename(drawn.with_name("Segmentation.seg.nrrd"))
    with pytest.raises(LithosegError, match=r"Segmentation\.seg\.nrrd: .*rename it like a\.seg\.nrrd"):
        find_pairs(tmp_path)


def test_a_log_s_results_are_no_logs(tmp_path):
    touch(tmp_path, "a.png", "a_density.csv", "a_density.las", "a_picks.csv", "a_seg.png")
    assert list(find_scans([tmp_path], LOGS)) == ["a"]


def test_real_folders(real_data):
    scans = find_scans([real_data / name for name in ("carbonate_slices", "core_dicom", "fractured_core")])
    assert list(scans) == ["section_8bit", "slice_16bit", "core_dicom", "core"]
    section, deep = read_volume(scans["section_8bit"]), read_volume(scans["slice_16bit"])
    assert np.array_equal(section.data[..., 0].T, Image.open(section.path).convert("L")) and section.spacing_mm is None
    assert np.array_equal(deep.data.ravel("F"), np.fromfile(deep.path, "<u2", 980 * 1008, offset=8))
