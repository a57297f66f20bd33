"""Each job, written once. The command line, the configs and the Python functions all run these."""
