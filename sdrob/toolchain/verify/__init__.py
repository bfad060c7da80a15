"""Proves from object code that it is safe in a domain. It shares no code with the assembler pass,
and reads a disassembly, so that a mistake in one is not repeated in the other. Each subfolder knows
one processor."""
