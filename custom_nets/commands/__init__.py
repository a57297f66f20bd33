"""The commands of ``lithoseg``: a thin layer over the bundles. Heavy imports wait until a command runs."""
