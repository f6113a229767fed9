import pytest

from rocprof_py.trace import names, units


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("void ns::k<float, 2>(float*) [clone .kd]", "k"),
        ("f.kd", "f.kd"),
        ("a::(anonymous namespace)::b(int (*)[3])", "b"),
    ],
)
def test_basenames_follow_rocprofs_rule(name, base):
    assert names.basename(name) == base


@pytest.mark.parametrize("name", ["f(int) [clone .kd]", "f(int) (.kd)", "_Z1fi.kd", "f(int)"])
def test_every_profilers_spelling_normalises_alike(name):
    assert names.normalised(name) == "f(int)"


def test_short_names_give_up_namespaces_then_depth():
    name = (
        "void lib::detail::launch<lib::For<app::Stencil<lib::View<double**>>, lib::Range>, "
        "1024u>(lib::Args const*)"
    )

    assert names.short_name(name, 100) == name[5 : name.index("(")]
    assert names.short_name(name, 60) == "launch<For<Stencil<View<double**>>, Range>, 1024u>"
    assert names.short_name(name, 40) == "launch<For<Stencil<…>, Range>, 1024u>"


def test_names_that_would_look_alike_show_where_they_differ():
    gemms = [
        f"Cijk_Alik_Bljk_B_BS_BH_Bias_HA_S_SAV_UserArgs_MT{tile}_MI16x16x1" for tile in ("256x128", "128x224")
    ]

    assert names.short_names(gemms, 30) == [
        "Cijk_Alik_Bljk_…MT256x128_MI1…",
        "Cijk_Alik_Bljk_…MT128x224_MI1…",
    ]
    assert names.short_names(["f(int)", "f(float)", "f(int)"]) == ["f(int)", "f(float)", "f(int)"]
    assert names.short_names(["f.kd", "f"]) == ["f #1", "f #2"]


def test_quantities_have_three_digits():
    assert list(map(units.duration, [7, 999.6, 9996, 12_345_678, -2500])) == [
        "7 ns",
        "1.00 µs",
        "10.0 µs",
        "12.3 ms",
        "-2.50 µs",
    ]
    assert units.parse_time("1.5ms") == 1_500_000


@pytest.mark.parametrize(
    ("name", "communicates"),
    [
        ("ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)", True),
        ("void quickreduce::twoshot<half>(half*)", True),
        ("void aiter::allgather_naive<half, 8>(half*)", True),
        ("void deep_ep::internode::combine<8>(int*)", True),
        ("(anonymous namespace)::oneShotAllReduceKernel(int)", True),
        ("_Z17moe_all_to_all_v2Pf", True),
        ("void at::native::scatter_reduce_kernel<float>(float*)", False),
        ("smallgather_kernel", False),
        ("blockAllReduceSum", False),
        ("triton_poi_fused_add_all_reduce_3", False),
        ("void pack<ncclFloat>(ncclComm*)", False),
    ],
)
def test_communication_kernels_are_told_by_name(name, communicates):
    assert names.communication()(name) == communicates
