"""Recoveries and upgrades at random moments, judged by a model; see docs/recovery-campaign.md."""
