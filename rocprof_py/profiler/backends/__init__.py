"""What runs a program under the profiler. Each backend turns a program and its passes into a trace."""
