"""Asking `ktr sql`, and DuckDB about what `ktr export` wrote."""
import importlib.util
import json
from collections import Counter

from support import conda
from support.tools import ROOT, ktr, run

FLEET = ROOT / "examples/fleet"


def documents(text):
    """Each of the JSON values that follow one another in the text."""
    decoder, at, text = json.JSONDecoder(), 0, text.strip()
    while at < len(text):
        value, at = decoder.raw_decode(text, at)
        at += text[at:at + 1] == "\n"
        yield value


def answers(queries, *words, **options):
    """The rows of each query, from one run."""
    out = ktr("sql", ";\n".join(queries), *words, "--format", "json", **options).out
    return [whole["tables"]["rows"] for whole in documents(out)]


def sql(query, *words, **options):
    return answers([query], *words, **options)[-1]


def values(rows):
    return [tuple(row.values()) for row in rows]


def bag(rows):
    return Counter(values(rows))


def duckdb_program():
    return conda.prefix("duckdb-cli") / "bin/duckdb"


def duckdb(*queries):
    """The rows of each query. DuckDB makes the JSON itself, so that no number becomes a text."""
    script = "".join(f"SELECT coalesce(to_json(list(r)), '[]') FROM ({query}) r;\n"
                     for query in queries)
    out = run(duckdb_program(), "-bail", "-list", "-noheader", "-cmd",
              "SET autoinstall_known_extensions = false", stdin=script.encode()).out
    return list(documents(out))


def simulated_fleet(folder):
    """Exports the example's hosts to `folder`/fleet, and gives the truth about its incidents."""
    spec = importlib.util.spec_from_file_location("simulate", FLEET / "simulate.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    truth = module.simulate(folder / "incidents")
    for host in (folder / "incidents").iterdir():
        ktr("export", *host.iterdir(), "--format", "parquet", "--table", "causes",
            "-o", folder / "fleet" / host.name)
    return truth


def check_fleet_analysis(rows, truth):
    """`rows` are the cells of both results, as texts."""
    assert len(truth) == 1000 and len({host for host, _, _ in truth}) == 50
    assert {row[0]: int(row[1]) for row in rows if len(row) == 4 and row[0] != "cause"} == \
        Counter(cause for _, _, cause in truth)
    assert [row[:3] for row in rows if len(row) == 5][1:] == [
        ["host", "web17", "runqueue"], ["release", "6.12.41-amd64", "softirq"]]
