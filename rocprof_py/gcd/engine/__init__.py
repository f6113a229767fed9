"""Executing gfx90a code: the semantics of each opcode, a two-tier JIT, and resumable waves."""
