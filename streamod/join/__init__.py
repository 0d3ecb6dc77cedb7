"""Leads each series to a slot, alone or joined with others."""
