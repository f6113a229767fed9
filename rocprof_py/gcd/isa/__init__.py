"""The instruction set as data: opcodes, encodings, a decoder and a disassembler."""
