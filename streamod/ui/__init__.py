"""The live page, and the parts of it that the report of a backtest shares."""
