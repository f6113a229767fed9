"""Looking inside a dispatch: source lines, faults, halted waves, and the cost of each instruction."""
