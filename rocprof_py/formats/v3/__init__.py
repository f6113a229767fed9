"""rocprofv3's JSON and database. Its CSV files and Perfetto traces are read with their kinds."""
