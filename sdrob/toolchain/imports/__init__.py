"""sdrob-imports: what in a library would roll back, before anyone runs it."""
