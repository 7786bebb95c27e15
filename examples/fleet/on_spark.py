#!/usr/bin/env python3
"""
on_spark.py DIR: runs analysis.sql on DIR/*/causes.parquet, in Spark.

By itself it uses this machine's cores, and listens on loopback only. For a cluster, pass it to
spark-submit.
"""
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession  # type: ignore[import]


def main(folder: str) -> None:
    builder = SparkSession.builder.appName("ktr fleet")
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # which spark-submit sets
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
        builder = (builder.master("local[*]").config("spark.ui.enabled", "false")
                   .config("spark.sql.shuffle.partitions", "4"))
    spark = builder.getOrCreate()
    spark.read.parquet(f"{folder}/*/causes.parquet").createTempView("causes")
    for statement in Path(__file__).with_name("analysis.sql").read_text().split(";")[:-1]:
        result = spark.sql(statement)
        if result.columns:
            result.show(100, truncate=False)
    spark.stop()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
