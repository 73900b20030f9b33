"""Simulation studies: many data sets, simulated, analysed and summarised."""
