import pytest

from rocprof_py import targets


@pytest.mark.parametrize(
    ("product", "roof", "data_sheet"),
    [
        ("mi100", "VALU FP64", 11_500),
        ("mi100", "MFMA BF16", 92_300),
        ("mi100", "HBM", 1229),
        ("mi210", "MFMA FP64", 45_300),
        ("mi250x", "MFMA FP16", 383_000 / 2),
        ("mi300a", "MFMA FP8", 1_961_200),
        ("mi300x", "MFMA XF32", 653_700),
        ("mi300x", "MFMA FP8", 2_614_900),
        ("mi300x", "HBM", 5325),
        ("mi325x", "HBM", 6000),
        ("mi350x", "MFMA FP16", 2_306_900),
        ("mi355x", "MFMA FP64", 78_600),
        ("mi355x", "MFMA FP8", 5_033_200),
        ("mi355x", "MFMA FP6/FP4", 10_066_300),
        ("mi355x", "HBM", 8000),
    ],
)
def test_peaks_are_those_of_the_data_sheets(product, roof, data_sheet):
    assert targets.products()[product].peaks[roof] == pytest.approx(data_sheet, rel=0.004)


@pytest.mark.parametrize(
    ("description", "models"),
    [
        ({"name": "AMD Instinct MI300X VF"}, "MI300X"),
        ({"name": "MI300A_A1", "target": "gfx940"}, "MI300A"),
        ({"name": "AMD Instinct MI250X/MI250", "compute_units": 104}, "MI250 MI210"),
        ({"name": "AMD Instinct MI250X/MI250", "compute_units": 110}, "MI250X"),
        ({"name": "MI350", "target": "gfx950"}, "MI350X"),
        ({"name": "AMD Instinct MI325X", "target": "gfx942", "compute_units": 38}, "MI325X"),
        ({"target": "amdgcn-amd-amdhsa--gfx908:xnack-"}, "MI100"),
        ({"target": "gfx942", "compute_units": 304}, "MI300X MI325X"),
        ({"target": "gfx942", "compute_units": 20}, "MI308X"),
        ({"target": "gfx950", "clock_mhz": 2200}, "MI350X"),
        ({"name": "AMD Radeon RX 7900", "target": "gfx1100"}, ""),
        ({"name": "NVIDIA H100", "compute_units": 120}, ""),
    ],
)
def test_a_product_is_known_by_whatever_is_said_of_it(description, models):
    found = targets.fitting_products(**description)

    assert [product.chip.name.split()[-1] for product in found] == models.split()


@pytest.mark.parametrize(
    ("product", "launch", "groups"),
    [
        ("mi250x", (256, 65, 16, 0), 7),  # 65 registers take 72, and 512 hold 7 of those
        ("mi100", (256, 65, 16, 0), 3),  # here they take 68 of 256
        ("mi250x", (128, 8, 16, 0), 16),
        ("mi250x", (64, 8, 102, 0), 28),
        ("mi300x", (256, 8, 16, 65_537), 0),
        ("mi355x", (256, 8, 16, 65_536), 2),
    ],
)
def test_workgroups_per_compute_unit(product, launch, groups):
    assert targets.occupancy(targets.products()[product], *launch).groups_per_cu == groups
