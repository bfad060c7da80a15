"""What checked code shares with src/arch/x86_64."""

# A mark is the no-op `nopl TAG(%rax,%rax,1)`: these four bytes, then the tag.
MARK_OPCODE = 0x00841F0F
FUNCTION_TAG = 0x5D20B5F1
ENTER_TAG = 0x5D20B5E2
LABEL_TAG = 0x5D20B5D3
FUNCTION_MARK_OFFSET = 4

# A store check's slow path takes pieces: size | offset << 16, and this bit on all but the last.
MORE_PIECES = 0x8000
