"""File formats: a module each, with its reader and its writer."""
