"""The one engine on Apache Spark, which owns the partitioning, the state and the recovery.

readers.py turns input into samples, shuffle.py packs them for the bucket that placement.py chooses, and bucket.py
runs an engine on them. query.py joins these steps into a DataFrame. No module needs pyspark to be imported.
"""

from streamod.spark.query import detect

__all__ = ["detect"]
