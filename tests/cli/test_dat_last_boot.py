"""A trace.dat whose instance is from before a reboot, with the names of the boot after it."""
import pytest

from support.datfile import LAST_BOOT, DatFile, Ping, string
from support.tools import events, ktr

NOW, THEN = 0xffffffff9e200000, 0xffffffff98800000
MODULES = 0xffffffffc0000000
KALLSYMS = f"""\
{NOW:x} T _stext
{NOW:x} T _text
{NOW + 0x100:x} T vfs_read
{NOW + 0x200:x} T vfs_write
{NOW + 0x300:x} T _etext
{MODULES + 0x1010:x} t lo_open\t[loop]
{MODULES + 0x1100:x} t lo_release\t[loop]
{MODULES + 0x3000:x} t ext4_sync\t[ext4]
{MODULES + 0x3100:x} t ext4_exit\t[ext4]
"""
PRINTK = f'0x{NOW + 0x9000:x} : "Start scheduler-tick"\n'
INFO = f"{THEN:x}\t[kernel]\n{MODULES + 0x3000:x}\tloop\n{MODULES + 0x1000:x}\tzram\n"


def write(path, info, earlier, current=(), conversion="%ps"):
    def pings(addresses):
        return [Ping(1000 + index, 0, 7, address, "") for index, address in enumerate(addresses)]

    return DatFile(pings(current), instances={"keep": pings(earlier)}, kallsyms=KALLSYMS,
                   printk=PRINTK, print=f'"{conversion}", REC->value',
                   options=[(LAST_BOOT, string(f"keep:{info}"))]).write(path / "trace.dat")


def texts(trace):
    return [line.split("ping: ")[1] for line in ktr("report", trace).out.splitlines()]


def test_symbols_are_where_they_were(tmp_path):
    trace = write(tmp_path, INFO, [THEN + 0x104, MODULES + 0x3014, MODULES + 0x1014, NOW + 0x104])
    assert texts(trace) == ["vfs_read", "lo_open [loop]", hex(MODULES + 0x1014), hex(NOW + 0x104)]
    assert {line["comm"] for line in events(trace)} == {"<...>"}
    for name in "copy.dat", "copy.ktr":
        ktr("export", trace, "-o", tmp_path / name)
        assert texts(tmp_path / name) == texts(trace)


def test_strings_are_too(tmp_path):
    assert texts(write(tmp_path, INFO, [THEN + 0x9000], conversion="%s")) == [
        "Start scheduler-tick"]


def test_a_kernel_that_gives_only_a_distance(tmp_path):
    info = f"text delta:\t{NOW - THEN}\ndata delta:\t{NOW - THEN}\n"
    assert texts(write(tmp_path, info, [THEN + 0x204, MODULES + 0x1014])) == [
        "vfs_write", hex(MODULES + 0x1014)]


def test_modules_that_shared_a_place_have_no_names(tmp_path):
    info = f"{INFO}{MODULES + 0x3000:x}\text4\n"
    assert texts(write(tmp_path, info, [MODULES + 0x3014])) == [hex(MODULES + 0x3014)]


@pytest.mark.parametrize("info", ["# Current\n", "text delta:\t0\ndata delta:\t0\n"])
def test_an_instance_of_this_boot_stays_as_it_is(tmp_path, info):
    trace = write(tmp_path, info, [NOW + 0x104])
    assert texts(trace) == ["vfs_read"] and events(trace)[0]["comm"] == "task7"


def test_buffers_of_both_boots(tmp_path):
    trace = write(tmp_path, INFO, [THEN + 0x104, MODULES + 0x3014], [NOW + 0x204])
    assert sorted(texts(trace)) == [hex(MODULES + 0x3014), "vfs_read", "vfs_write"]
    assert "its buffers are of two boots" in ktr("info", trace).err
