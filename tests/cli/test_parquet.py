"""The Parquet export, as DuckDB reads it."""
import csv
import io
import os
import random
from datetime import datetime, timezone

import pytest

from support import ktr_reader
from support.datfile import DatFile, Ping
from support.sql import (FLEET, answers, bag, check_fleet_analysis, duckdb, duckdb_program,
                         simulated_fleet, sql, values)
from support.story import START
from support.tools import FIXTURES, KTR, info, ktr, run

SCHED, STACKS, IO = (FIXTURES / f"ktr/{name}.ktr" for name in ("sched", "stacks", "io"))


def export(folder, *words, **options):
    return ktr("export", *words, "--format", "parquet", "-o", folder, **options)


@pytest.mark.parametrize("traces", [[STACKS, IO, FIXTURES / "ktr/lost.ktr"],
                                    [FIXTURES / "hostile/names.ktr"]], ids=["several", "hostile"])
def test_duckdb_reads_the_tables_of_ktr_sql(traces, tmp_path):
    export(tmp_path, *traces)
    files = sorted(tmp_path.iterdir())
    assert {file.stem for file in files} == {row["table"] for row in sql(".tables", *traces)}
    date = "strftime(make_timestamp(epoch_us(wall_time)), '%Y-%m-%d %H:%M:%S.%f')"
    read = duckdb(*(f"SELECT * REPLACE ({date} AS wall_time) FROM '{file}'" for file in files))
    asked = answers(["SELECT " + ", ".join(f'"{name}"' for name in (rows[0] if rows else ["file"]))
                     + f' FROM "{file.stem}"' for file, rows in zip(files, read)], *traces)
    for file, rows, wanted in zip(files, read, asked, strict=True):
        assert bag(rows) == bag(wanted), file.name


def test_a_span_has_its_host_kernel_and_wall_clock_time(tmp_path):
    export(tmp_path, SCHED, "--table", "spans")
    (row,), = duckdb("SELECT host, kernel, kind, name, start_ns, duration_ns, "
                     f"epoch_us(wall_time) AS us FROM '{tmp_path}/spans.parquet' LIMIT 1")
    stated = ktr_reader.read(SCHED.read_bytes()).properties
    assert (row["host"], row["kernel"]) == (info(SCHED)["host"], info(SCHED)["kernel"])
    assert row["us"] == (int(stated["date_ns"]) + row["start_ns"] - int(stated["start_ns"])) // 1000
    shown, = sql(f"SELECT wall_time FROM spans WHERE start_ns = {row['start_ns']} LIMIT 1", SCHED)
    assert shown["wall_time"] == \
        f"{datetime.fromtimestamp(row['us'] // 10**6, timezone.utc):%F %T}.{row['us'] % 10**6:06}"
    assert os.listdir(tmp_path) == ["spans.parquet"]


@pytest.mark.parametrize("count", [1, 2, 9, 257, 258, 1000])
def test_extreme_values_and_their_statistics(count, tmp_path):
    chance = random.Random(count)
    pings = [Ping(START + i * chance.choice([1, 1, 2**20]) + 2**31 * i, 0, i % 300 + 1,
                  chance.choice([-2**63, 2**63 - 1, 0, chance.getrandbits(62)]),
                  chance.choice(["", "é", "z" * (i % 200), str(i)])) for i in range(count)]
    export(tmp_path / "out", DatFile(pings).write(tmp_path / "pings.dat"), "--table", "ping")
    file = tmp_path / "out/ping.parquet"
    rows, bounds = duckdb(f"SELECT ts_ns, pid, value, word FROM '{file}'",
                          "SELECT path_in_schema, stats_min_value, stats_max_value, "
                          f"stats_null_count FROM parquet_metadata('{file}')")
    wanted = [(ping.ts, ping.pid, ping.value, ping.word) for ping in pings]
    assert values(rows) == wanted
    bounds = {name: rest for name, *rest in values(bounds)}
    for name, column in zip(("ts_ns", "pid", "value", "word"), zip(*wanted)):
        assert bounds[name] == [str(min(column)), str(max(column)), 0]
    assert bounds["wall_time"] == [None, None, count]


def test_row_groups_and_memory_at_scale(tmp_path):
    text = tmp_path / "marks.txt"
    with open(text, "w") as out:
        out.writelines(f"app-1 [000] ..... {100 + i // 10**6}.{i % 10**6:06}: tracing_mark_write: "
                       + ("E\n" if i % 2 else f"B|1|step{i % 10}\n") for i in range(100_000))
    ktr("export", text, "-o", tmp_path / "marks.ktr")
    copies = [tmp_path / f"{number}.ktr" for number in range(24)]
    for copy in copies:
        copy.hardlink_to(tmp_path / "marks.ktr")

    def peak_kb(*words):
        return int(run("/usr/bin/time", "-f", "%M", KTR, *words).err.split()[-1])

    for command in (["export", "--format", "parquet", "--table", "spans,print", "-o", tmp_path],
                    ["sql", "SELECT max(duration_ns) FROM spans"]):
        few, many = (peak_kb(*command, *copies[:count]) for count in (6, 24))
        assert many < few + 24_000, command
    file = tmp_path / "spans.parquet"
    totals, chunks = duckdb(
        f"SELECT count(*), sum(duration_ns)::BIGINT, count(DISTINCT name) FROM '{file}'",
        f"FROM parquet_metadata('{file}') WHERE path_in_schema = 'name'")
    assert values(totals) == [(1_200_000, 1_200_000_000, 5)] and len(chunks) >= 10
    assert all((chunk["compression"], chunk["stats_max_value"]) == ("ZSTD", "step8")
               and "RLE_DICTIONARY" in chunk["encodings"] for chunk in chunks)


def test_an_export_deletes_nothing_of_others(tmp_path):
    others = {name: name.encode() for name in
              ("notes.txt", "mine.parquet", "spans.parquet", "tasks.parquet.old")}
    for name, contents in others.items():
        (tmp_path / name).write_bytes(contents)
    for trace in SCHED, SCHED, IO:
        assert "also holds mine.parquet" in export(tmp_path, trace).err
    kept = {file.read_bytes() for file in tmp_path.iterdir()}
    assert set(others.values()) <= kept and (tmp_path / "mine.parquet").exists()


def test_tables_of_an_earlier_export_do_not_join_the_new_ones(tmp_path):
    export(tmp_path, SCHED)
    err = export(tmp_path, IO).err
    # Where a file system has no extended attributes, ktr cannot tell its own files.
    assert (tmp_path / "sched_switch.parquet.old").exists() or "also holds sched_switch" in err


def test_a_new_folder_is_private(tmp_path):
    export(tmp_path / "fleet/host", SCHED, "--table", "tasks")
    modes = [path.stat().st_mode & 0o777 for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize("words, status, message", [
    (["--format", "parquet", "-o", "-"], 2, "a folder of files"),
    (["--format", "parquet", "-o", SCHED], 1, "Not a directory"),
    (["--format", "parquet", "--table", "span"], 2, "Did you mean spans"),
    (["--table", "spans", "-o", "x.json"], 2, "for --format parquet")])
def test_errors(words, status, message, tmp_path):
    assert message in ktr("export", SCHED, *words, status=status, cwd=tmp_path).err
    assert not list(tmp_path.iterdir())


def test_the_fleet_example_at_scale(tmp_path):
    env = {**os.environ, "PATH": f"{duckdb_program().parent}:{os.environ['PATH']}"}
    truth = simulated_fleet(tmp_path)
    by_duckdb = run(FLEET / "on-duckdb", tmp_path / "fleet", "-csv", env=env).out
    check_fleet_analysis(list(csv.reader(io.StringIO(by_duckdb))), truth)
    by_ktr = ktr("sql", *tmp_path.glob("incidents/*/*"), "--format", "csv",
                 stdin=(FLEET / "analysis.sql").read_bytes()).out
    assert by_ktr == by_duckdb.replace("\r", "")
