import re

import pytest

from rocprof_py import resources
from rocprof_py.errors import RocprofError
from rocprof_py.targets import built_in_devices, load_device, products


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


def test_every_parameter_of_the_model_has_a_source():
    section = (resources.COUNTERS / "devices" / "mi250x.toml").read_text().split("[model]")[1].split("\n[")[0]
    sourced = re.findall(r"^(\w+) = .*# \[(?:doc|case|fit|guess)\]", section, re.MULTILINE)
    assert sourced == list(load_device().model)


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
