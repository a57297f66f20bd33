"""The parts of ``scripts/benchmark.py``.

A part's `rows` names its comparisons. Its other functions are what they time, each in a fresh process. Those import
what they need themselves, so that neither side's time or memory holds the other's libraries.
"""
