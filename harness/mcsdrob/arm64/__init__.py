"""What is measured for ARM64, under emulation."""
