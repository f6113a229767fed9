"""The CSV files of every generation of AMD's profilers."""
