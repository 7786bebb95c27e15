"""The Parquet export, as Spark reads it in local mode. Only scripts/release-check runs this."""
import json
import os
import sys

import pytest

from support import conda
from support.sql import FLEET, answers, bag, check_fleet_analysis, simulated_fleet
from support.tools import FIXTURES, ktr, run

READ_TABLES = """
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
for path in sys.argv[1:]:
    table = spark.read.parquet(path)
    table = table.withColumn("wall_time", table.wall_time.isNotNull())
    print(json.dumps([row.asDict() for row in table.collect()], default=int))
"""


@pytest.fixture
def python(tmp_path):
    modules = conda.prefix("pyspark", "py4j", alone=True)
    env = {**os.environ, "PYTHONPATH": str(modules), "SPARK_HOME": str(modules / "pyspark"),
           "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost",
           "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    return lambda *words: run(sys.executable, *words, env=env, cwd=tmp_path, timeout=600).out


def test_the_fleet_example(python, tmp_path):
    truth = simulated_fleet(tmp_path)
    lines = python(FLEET / "on_spark.py", tmp_path / "fleet").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    check_fleet_analysis(rows, truth)


def test_spark_reads_the_tables_of_ktr_sql(python, tmp_path):
    """Between them, these have every type and encoding, and one has no rows."""
    names = ["spans", "intervals", "sys_enter_futex", "profile", "losses"]
    traces = FIXTURES / "ktr/stacks.ktr", FIXTURES / "hostile/names.ktr"
    ktr("export", *traces, "--format", "parquet", "-o", tmp_path / "out")
    out = python("-c", READ_TABLES, *(tmp_path / f"out/{name}.parquet" for name in names))
    for name, line in zip(names, out.splitlines(), strict=True):
        rows = json.loads(line)
        columns = ", ".join("wall_time NOTNULL" if column == "wall_time" else f'"{column}"'
                            for column in (rows[0] if rows else ["file"]))
        assert bag(rows) == bag(answers([f"SELECT {columns} FROM {name}"], *traces)[0]), name
