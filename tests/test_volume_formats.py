"""Every format, from writers that owe nothing to the readers. The other tests of volumes share them."""

import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from helpers import save
from PIL import Image
from pydicom.dataset import FileMetaDataset

from custom_nets.io.volumes import read_volume, write_volume
from custom_nets.utils.conventions import LithosegError

DATA = np.random.default_rng(0).integers(0, 4000, (9, 8, 7), np.uint16)


def write_itk(path, data=DATA, spacing=None, origin=None, direction=None, compressed=False):
    image = SimpleITK.GetImageFromArray(data.T, isVector=False)
    image.SetSpacing(spacing or image.GetSpacing())
    image.SetOrigin(origin or image.GetOrigin())
    image.SetDirection(image.GetDirection() if direction is None else np.ravel(direction).tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(image, path, compressed)
    return path


def write_tiff(path, data=DATA, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, data.T, **{"photometric": "minisblack"} | options)
    return path


def write_slices(folder, data=DATA, name="slice_{}.png", numbers=None, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, layer in zip(numbers or range(5, 5 + data.shape[2]), data.T, strict=False):
        Image.fromarray(np.ascontiguousarray(layer)).save(folder / name.format(number), **options)
    return folder


def write_dicom(folder, data=DATA, name="IM{}", step=(0, 0, -0.5), axes=(1, 0, 0, 0, 1, 0), change=None, **tags):
    """`change` alters the data set of slice z before it is saved."""
    folder.mkdir(parents=True, exist_ok=True)
    for z, layer in enumerate(data.T):
        image = pydicom.Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        image.SOPClassUID, image.SeriesInstanceUID, image.Modality = pydicom.uid.CTImageStorage, "1.2.3", "CT"
        image.set_pixel_data(np.ascontiguousarray(layer), "MONOCHROME2", 16)
        image.PixelSpacing, image.ImageOrientationPatient = [0.3, 0.2], [f"{value:.8f}" for value in axes]
        image.ImagePositionPatient = [f"{value:.6f}" for value in np.add((-7, 11, 30), np.multiply(z, step))]
        image.RescaleSlope, image.RescaleIntercept = 1, 0
        image.update(tags)
        if change:
            change(z, image)
        image.save_as(folder / name.format(z), enforce_file_format=True)
    return folder


IMAGEJ = {"imagej": True, "resolution": (1 / 20, 1 / 30), "metadata": {"axes": "ZYX", "spacing": 50, "unit": "um"}}
WRITERS = {
    "nifti": lambda at, data: save(at.with_suffix(".nii.gz"), data),
    "nrrd": lambda at, data: write_itk(at.with_suffix(".nrrd"), data),
    "gzipped nrrd": lambda at, data: write_itk(at.with_suffix(".nrrd"), data, compressed=True),
    "nhdr": lambda at, data: write_itk(at.with_suffix(".nhdr"), data),
    "gzipped nhdr": lambda at, data: write_itk(at.with_suffix(".nhdr"), data, compressed=True),
    "mha": lambda at, data: write_itk(at.with_suffix(".mha"), data),
    "deflated mha": lambda at, data: write_itk(at.with_suffix(".mha"), data, compressed=True),
    "mhd": lambda at, data: write_itk(at.with_suffix(".mhd"), data),
    "deflated mhd": lambda at, data: write_itk(at.with_suffix(".mhd"), data, compressed=True),
    "tiff": lambda at, data: write_tiff(at.with_suffix(".tif"), data, metadata=None),
    "itk tiff": lambda at, data: write_itk(at.with_suffix(".tif"), data),
    "lzw tiff": lambda at, data: write_tiff(at.with_suffix(".TIFF"), data, compression="lzw", tile=(16, 16)),
    "imagej": lambda at, data: write_tiff(at.with_suffix(".tif"), data, **IMAGEJ),
    "long imagej": lambda at, data: write_tiff(at.with_suffix(".tif"), data, truncate=True, byteorder=">", **IMAGEJ),
    "ome": lambda at, data: write_tiff(at.with_suffix(".ome.tif"), data, bigtiff=True, metadata={"axes": "ZYX"}),
    "png slices": write_slices,
    "tiff slices": lambda at, data: write_slices(at, data, "срез {:04}.tif"),
    "dicom": lambda at, data: write_dicom(at, data[:, :, ::-1]),
}


def refused(path, cause, **options):
    with pytest.raises(LithosegError, match=cause) as caught:
        read_volume(path, **options)
    assert "\n" not in str(caught.value) and str(caught.value).startswith(str(path))


def mask_of(volume, path):
    write_volume(path, [volume.data > 2000], volume.header)
    return path


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_array(tmp_path, kind):
    data = read_volume(WRITERS[kind](tmp_path / "岩心 µ" / "керн #1", DATA)).data
    assert np.array_equal(data, DATA) and data.dtype == np.uint16 and data.flags.f_contiguous and data.flags.writeable
