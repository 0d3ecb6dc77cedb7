"""Outlying aspect mining: in which sets of columns does one row stand out from the others?"""
