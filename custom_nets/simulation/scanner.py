"""A CT scanner: what it does to a map of attenuation."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.simulation.grid import Field, Grid, log_uniform

_DETECTION_SNR = 12.0


@dataclass(frozen=True)
class Scanner:
    """The settings of one scan. Lengths are in voxels; artefacts are shares of `contrast`.

    Attributes:
        contrast: how much darker than rock a void is; 1 is as dark as the air outside.
        blur: σ of the point spread.
        overshoot: the gain of unsharp masking, from a sharpening kernel (up to 2) or phase contrast (beyond).
        fringe: σ of the unsharp mask, on top of `blur`.
        noise: its standard deviation.
        noise_length: σ of the Gaussian that correlates it.
        rings, streaks: their standard deviations.
        cupping: how much brighter beam hardening makes the rim than the centre.
        z_step: the slice spacing over the in-plane spacing.
        bits: 8 or 16.
        drift: how far gain and offset change along z, by degrees or where two scans are stitched.
    """

    contrast: float = 1.0
    blur: float = 0.8
    overshoot: float = 0.0
    fringe: float = 1.5
    noise: float = 0.1
    noise_length: float = 0.5
    rings: float = 0.0
    streaks: float = 0.0
    cupping: float = 0.0
    z_step: float = 1.0
    bits: int = 16
    drift: float = 0.0

    @classmethod
    def draw(cls, rng: Generator) -> Scanner:
        """Random settings, from a clean micro-CT to a noisy medical scan."""

        def sometimes(chance: float, low: float, high: float) -> float:
            return log_uniform(rng, low, high) if rng.random() < chance else 0.0

        overshoot = sometimes(0.28, 2.5, 25) or sometimes(0.4, 0.3, 2)
        noise = log_uniform(rng, 0.03, 0.5) if rng.random() < 0.8 else log_uniform(rng, 0.004, 0.03)
        return cls(
            contrast=rng.uniform(0.12, 0.5) if overshoot > 2 else min(1.0, rng.uniform(0.25, 1.7)),
            blur=(overshoot < 2 and sometimes(0.1, 1.3, 3.5)) or rng.uniform(0.4, 1.3),
            overshoot=overshoot,
            fringe=rng.uniform(0.8, 2.8),
            noise=noise,
            noise_length=rng.uniform(0.2, 0.8 if noise > 0.3 else 1.1),
            rings=sometimes(0.3, 0.02, 0.12),
            streaks=sometimes(0.3, 0.02, 0.15),
            cupping=sometimes(0.5, 0.05, 0.6),
            z_step=sometimes(0.22, 0.6, 2.5) or sometimes(0.07, 2.5, 6) or 1.0,
            bits=int(rng.choice([8, 16])),
            drift=sometimes(0.15, 0.05, 0.5),
        )

    @property
    def _white_noise(self) -> float:
        """The white noise that would hide a small void as well as this scan's noise and artefacts do."""
        correlated = self.noise * max(1.0, 2 * math.sqrt(math.pi) * self.noise_length) ** 1.5
        return math.hypot(correlated, 2 * self.rings, 2 * self.streaks) / (1 + 0.15 * self.overshoot)

    @property
    def smallest_radius(self) -> float:
        """The radius of the smallest pore that stands out from the blur and the noise."""
        volume = (_DETECTION_SNR * self._white_noise) ** 2 * max(1.0, self.z_step)
        return max(1.4, 1.5 * self.blur, 0.9 * self.z_step**0.8, (volume * 3 / (4 * math.pi)) ** (1 / 3))

    @property
    def smallest_void_voxels(self) -> float:
        """The number of voxels in a pore of `smallest_radius`."""
        return 4 / 3 * math.pi * self.smallest_radius**3 / self.z_step

    @property
    def thinnest_aperture(self) -> float:
        """The aperture of the thinnest fracture that stands out."""
        return max(0.25, 0.3 * self.blur, 1.6 * self._white_noise) * max(1.0, self.z_step) ** 0.5

    @property
    def faintest_fill(self) -> float:
        """The least share of `contrast` at which a filled void still stands out."""
        return min(1.0, max(0.15, 2.5 * math.hypot(self.noise, self.rings, self.streaks) / (1 + 0.1 * self.overshoot)))

    def scan(self, attenuation: Field, rng: Generator) -> NDArray[np.unsignedinteger]:
        """The reconstructed volume, in a random window of grey levels. The rotation axis is z."""
        grid = Grid(attenuation.shape, self.z_step)
        axis = grid.extent * (0.5 + rng.normal(size=3) * rng.choice([0.02, 0.5]))
        x, y, _ = grid.offsets(axis)
        radial = np.sqrt(x * x + y * y)
        hardening = (radial / radial.max()) ** rng.uniform(2, 4)
        image = attenuation * (1 + self.cupping * self.contrast * (hardening - hardening.mean()))

        slice_blur = max(self.blur / self.z_step, 0.4)
        image = ndimage.gaussian_filter(image, (self.blur, self.blur, slice_blur), truncate=3)
        if self.overshoot:
            fringe = (self.fringe, self.fringe, self.fringe / self.z_step * (rng.random() < 0.7))
            image += self.overshoot * (image - ndimage.gaussian_filter(image, fringe, truncate=3))

        lengths = (self.noise_length, self.noise_length, self.noise_length * rng.uniform(0.3, 1.2))
        noise = ndimage.gaussian_filter(rng.standard_normal(grid.shape, dtype=np.float32), lengths, truncate=3)
        image += noise * (self.noise * self.contrast / (float(noise.std()) or 1))
        if self.rings:
            image += self.rings * self.contrast * _lines(radial[..., 0], grid.shape[2], rng)
        if self.streaks:
            x, y, _ = grid.offsets(grid.extent * rng.uniform(-1, 2, 3))
            fan = np.arctan2(y, x)[..., 0] * float(np.hypot(x, y).mean())
            image += self.streaks * self.contrast * _lines(fan - fan.min(), grid.shape[2], rng)
        if self.drift:
            along = np.linspace(-0.5, 0.5, grid.shape[2], dtype=np.float32) * rng.choice([-1, 1])
            if rng.random() < 0.5:
                along = (along > rng.uniform(-0.25, 0.25)) - np.float32(0.5)
            image = image * (1 + self.drift * along) + rng.uniform(-0.5, 0.5) * self.drift * self.contrast * along
        return self._digitise(image, rng)

    def _digitise(self, image: Field, rng: Generator) -> NDArray[np.unsignedinteger]:
        top = 2**self.bits - 1
        fringes = 0.2 * self.overshoot * self.contrast
        black, white = rng.uniform(-0.6, 0.05) - 0.5 * fringes, rng.uniform(1.5, 3) + fringes
        image = (image - black) * (top / (white - black))
        return np.clip(np.rint(image), 0, top).astype(np.uint8 if self.bits == 8 else np.uint16)


def _lines(coordinate: Field, slices: int, rng: Generator) -> Field:
    """A pattern of unit variance that is constant along the in-plane contours of `coordinate`."""
    fine = (coordinate * 4).astype(np.intp)
    profile = rng.standard_normal((fine.max() + 1, slices), dtype=np.float32)
    profile = ndimage.gaussian_filter(profile, (4 * rng.uniform(0.5, 1.5), log_uniform(rng, 0.5, 10)))
    return profile[fine] / (float(profile.std()) or 1)
