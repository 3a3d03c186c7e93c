"""The store of enrolled clips and calibrations."""
