"""The spawn core."""
