"""Loads a trace.dat with KernelShark's library, in a process of its own in case that crashes."""
import ctypes
import json
import subprocess
import sys


class Entry(ctypes.Structure):
    _fields_ = [("next", ctypes.c_void_p), ("visible", ctypes.c_uint16),
                ("stream_id", ctypes.c_int16), ("event_id", ctypes.c_int16),
                ("cpu", ctypes.c_int16), ("pid", ctypes.c_int32), ("offset", ctypes.c_int64),
                ("ts", ctypes.c_int64)]


def _load(path):
    library = ctypes.CDLL("libkshark.so.2")
    library.kshark_load_all_entries.restype = ctypes.c_ssize_t
    context, rows = ctypes.c_void_p(), ctypes.POINTER(ctypes.POINTER(Entry))()
    library.kshark_instance(ctypes.byref(context))
    stream = library.kshark_open(context, path.encode())
    assert stream >= 0 and library.kshark_tep_init_all_buffers(context, stream) >= 0
    count = library.kshark_load_all_entries(context, ctypes.byref(rows))
    entries = (rows[i].contents for i in range(count))
    # A negative id marks lost events.
    return [(entry.ts, entry.cpu, entry.pid) for entry in entries if entry.event_id >= 0]


def events(trace):
    """The sorted (ts, cpu, pid) of all buffers' events. The library must have nothing to say."""
    done = subprocess.run([sys.executable, __file__, trace], capture_output=True, text=True,
                          timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return sorted(map(tuple, json.loads(done.stdout)))


if __name__ == "__main__":
    print(json.dumps(_load(sys.argv[1])))
