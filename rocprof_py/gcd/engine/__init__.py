"""Executing machine code: the semantics of each opcode, a JIT of three tiers, and resumable waves."""
