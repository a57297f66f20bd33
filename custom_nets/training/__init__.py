"""What training is made of: data and splits, recipes, one step, processes, and the folder of a run."""
