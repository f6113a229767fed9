"""The questions that people ask of a profile: a module each, tables in and a DataFrame out."""
