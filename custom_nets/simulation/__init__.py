"""Seeded simulators of rock and of the instruments that image it."""

from custom_nets.simulation.borehole import SimulatedLog, simulate_log
from custom_nets.simulation.core import SimulatedCore, scan_pores, simulate_core
from custom_nets.simulation.scanner import Scanner
from custom_nets.utils.conventions import LOOKS, SETTINGS

__all__ = [
    "LOOKS",
    "SETTINGS",
    "Scanner",
    "SimulatedCore",
    "SimulatedLog",
    "scan_pores",
    "simulate_core",
    "simulate_log",
]
