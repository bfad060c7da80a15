"""What checked code shares with src/arch/aarch64."""

# A mark is two no-ops: a landing pad or `nop`, then a `movk` of its tag into xzr.
FUNCTION_MARK = 0xF2F6BE3F_D503245F
ENTER_MARK = 0xF2F6BC5F_D503201F
LABEL_MARK = 0xF2F6BA7F_D503249F

# A store check's slow path takes pieces: offset << 12 | size. Size 0 is the block of `dc zva`.
PIECE_SIZE_BITS = 12
