"""Reading what `ktr why` says."""
import json
import re

from support.tools import ktr


def why(trace, *words, **options):
    """Its tables, once it is checked that every level adds up. The notes are under "notes"."""
    whole = json.loads(ktr("why", *words, "-i", trace, "--format", "json", **options).out)
    found = {**whole["tables"], "notes": "\n".join(whole["notes"])}
    for span in found["span"]:
        path = [dict(duration_ns=span["span_ns"], children=[])]
        nodes = path[:]
        for row in (row for row in found["causes"] if row["case"] == span["case"]):
            row["children"] = []
            path[row["depth"] + 1:] = [row]
            path[-2]["children"].append(row)
            nodes.append(row)
        assert nodes[0]["children"] or not span["span_ns"]
        for node in (node for node in nodes if node["children"]):
            assert sum(child["duration_ns"] for child in node["children"]) == node["duration_ns"]
    return found


def outline(found):
    return [(row["depth"], row["pid"], row["cause"], row["detail"], row["duration_ns"])
            for row in found["causes"]]


def last_mark(trace, pid, name="request"):
    """Its last such span, which is the slowest unless the emulator was held up in another."""
    found = why(trace, f"mark:{name}", "--pid", pid, "--top", 99)
    last = max(found["span"], key=lambda span: span["start_ns"])["case"]
    return {**found, "is_slowest": last == 1, "summary": found["span"][last - 1]["summary"],
            "causes": [row for row in found["causes"] if row["case"] == last]}


def follow(found, *steps):
    """The row at the end of a path from the top. A row may have taken in its only part, and then
    has that part's own parts below it."""
    rows = [row for row in found["causes"] if row["depth"] == 0]
    for step in steps:
        told = [f"{row['comm']} {row['cause']} {row['detail']}" for row in rows]
        matching = [row for row, text in zip(rows, told) if re.match(step, text)]
        assert matching, f"no {step} among {told}"
        rows = [*matching[0]["children"], matching[0]]
    return matching[0]
