"""sdrob-triage: from a log line or a capture to a bug report."""
