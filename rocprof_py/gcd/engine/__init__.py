"""Executing machine code: the semantics of each opcode, a JIT of four tiers, and resumable waves."""
