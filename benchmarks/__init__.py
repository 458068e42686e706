"""Measurements that print figures. They are not tests."""
