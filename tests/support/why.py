"""Reading what `ktr why` says."""
import json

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
