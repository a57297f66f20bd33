"""From the mask of a borehole image to dips, fracture densities, sets and their summary."""
