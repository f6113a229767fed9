import re
import tomllib

import pytest

from rocprof_py import resources
from rocprof_py.errors import RocprofError
from rocprof_py.targets import built_in_devices, device_for, load_device, products


def test_built_in_devices():
    assert {name: load_device(name).chip.compute_units for name in built_in_devices()} == {
        "mi100": 120,
        "mi210": 104,
        "mi250": 104,
        "mi250x": 110,
        "mi300a": 228,
        "mi300x": 304,
        "mi325x": 304,
    }
    assert load_device("MI210").chip.memory_gb_per_s == pytest.approx(1638.4)


def test_a_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "big cache.toml"
    path.write_bytes(
        '\ufeffversion = 1\r\nbase = "mi210"\r\n[chip]\r\nl2_bytes = 16777216\r\n'
        "[model]\r\nhbm_cycles = 200\r\n".encode()
    )
    device = load_device(path)
    assert (device.chip.l2_bytes, device.chip.compute_units, device.model["hbm_cycles"]) == (
        1 << 24,
        104,
        200,
    )
    assert load_device(device.key) == device


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[chip]", "version = 1"),
        ("version = 2", "upgrade"),
        ("version = 1\n[chip", "not valid TOML.*line 2|not valid TOML.*end of document"),
        ('version = 1\nbase = "mi300"', "unknown base"),
        ("version = 1\n[chip]\ncompute_unit = 4", "Did you mean compute_units"),
        ("version = 1\n[chip]\ncompute_units = 4.5", "whole number from 1"),
        ("version = 1\n[chip]\ncompute_units = 200", "raise chip.shader_engines"),
        ("version = 1\n[model]\nhbm_cycles = nan", "cannot be nan"),
        ("version = 1\n[model]\nhbm_efficiency_share = 0", "cannot be 0"),
        ("version = 1\n[model]\nvalu_slowdown = true", "cannot be True"),
    ],
)
def test_a_bad_file_is_named_with_its_remedy(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(RocprofError, match=f"(?s)bad.toml: .*({words})"):
        load_device(tmp_path / "bad.toml")


@pytest.mark.parametrize("name", built_in_devices())
def test_every_parameter_of_the_model_has_a_source(name):
    text = (resources.COUNTERS / "devices" / f"{name}.toml").read_text()
    sourced = re.findall(r"^(\w+) = .*# \[(?:doc|case|fit|guess)\]", text.partition("[model]")[2], re.M)
    assert sourced == list(tomllib.loads(text).get("model", {}))


def test_a_retired_key_is_accepted_with_a_note(tmp_path):
    (tmp_path / "old.toml").write_text("version = 1\n[model]\nunmerged_read_share = 0.5\n")
    (note,) = load_device(tmp_path / "old.toml").notes
    assert re.search(r"old.toml: model.unmerged_read_share has no effect", note)
    assert not load_device().notes


def test_a_device_carries_its_architecture():
    device = load_device("mi210")

    assert (device.architecture.name, device.chip.name) == ("gfx90a", "AMD Instinct MI210")
    assert device.peaks == products()["mi210"].peaks


def test_a_whole_chip_section_of_the_first_release_is_read(tmp_path):
    chip = {
        **{"compute_units": 64, "shader_engines": 4, "clock_mhz": 1000, "memory_bytes": 1 << 32},
        **{"memory_clock_mhz": 1000, "memory_bus_bits": 2048, "waves_per_simd": 4, "vgprs_per_simd": 256},
        **{"sgprs_per_simd": 512, "lds_bytes": 32768, "lds_granule_bytes": 256, "barriers_per_cu": 8},
        **{"l1_bytes": 8192, "l2_bytes": 1 << 20},
    }
    lines = ["version = 1", "[chip]", 'name = "Mine"', *(f"{key} = {value}" for key, value in chip.items())]
    (tmp_path / "mine.toml").write_text("\n".join(lines))

    device = load_device(tmp_path / "mine.toml")

    assert {key: getattr(device.chip, key) for key in chip} == chip
    assert device.peaks["HBM"] == 512


@pytest.mark.parametrize(
    ("name", "gpus", "memory_gib", "gb_per_s"), [("mi300x", 8, 24, 665.6), ("MI300A", 6, 21.33, 887.5)]
)
def test_in_cpx_each_die_is_a_device(name, gpus, memory_gib, gb_per_s):
    device = load_device(name, "cpx")
    chip = device.chip

    assert (device.partitions, chip.dies, chip.compute_units, chip.shader_engines) == (gpus, 1, 38, 4)
    assert (chip.l2_bytes, chip.infinity_cache_bytes) == (4 << 20, (256 << 20) // gpus)
    assert (chip.memory_bytes / 2**30, chip.memory_gb_per_s) == pytest.approx(
        (memory_gib, gb_per_s), rel=1e-3
    )
    assert load_device(device.key) == load_device(f"{name}:CPX") == device
    assert device.peer_links(0, gpus - 1) > device.peer_links(0, gpus) == 1


@pytest.mark.parametrize("lines", ['base = "mi300x:cpx"', 'base = "mi300x"\npartition = "CPX"'])
def test_a_file_may_be_partitioned_and_describes_the_whole_package(tmp_path, lines):
    path = tmp_path / "a:b.toml"
    path.write_text(f"version = 1\n{lines}\n[chip]\ncompute_units = 256")

    whole = load_device(f"{path}:spx")

    assert (load_device(path).chip.compute_units, whole.chip.compute_units) == (32, 256)
    assert load_device(whole.key) == load_device(path, "spx") == whole


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mi250x:cpx", "MI250X cannot be partitioned\n.*mi300a, mi300x, mi325x"),
        ("mi100:cpx", "MI100 cannot be partitioned"),
        ("mi300x:qpx", "unknown partition mode 'qpx'\nUse one of: spx, cpx"),
    ],
)
def test_a_partition_mode_that_a_chip_lacks_is_refused(name, words):
    with pytest.raises(RocprofError, match=words):
        load_device(name)


def test_only_mi200_nodes_are_wired_in_pairs():
    links = {
        name: [load_device(name).peer_links(0, peer) for peer in (1, 6, 3)] for name in built_in_devices()
    }

    assert links["mi250x"] == [4, 2, 1]
    assert links["mi300x"] == links["mi300a"] == links["mi100"] == [1, 1, 1]


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        ([["gfx942:sramecc+:xnack-"]], "mi300x"),
        ([["gfx1100", "gfx908", "gfx950"]], "mi100"),
        ([["gfx908", "gfx90a", "gfx942"]], "mi250x"),
        ([["gfx942", "gfx908"]], "mi300x"),
        ([["gfx90a", "gfx908"], ["gfx908", "gfx942"], ["gfx1100"]], "mi100"),
        ([["gfx90a"], ["gfx942"]], None),
        ([["gfx9-4-generic:xnack-"]], "mi300x"),
        ([["gfx950"]], None),
        ([], None),
    ],
)
def test_a_programs_code_selects_a_device_that_runs_all_of_it(images, expected):
    assert device_for(images) == expected
