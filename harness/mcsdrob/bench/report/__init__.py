"""Turns the raw data of a results folder into tables and plots. It measures nothing."""
