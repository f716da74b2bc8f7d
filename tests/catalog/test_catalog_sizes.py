import pytest

from dryfit.catalog import estimate_sizes, node_sizes
from dryfit.model import labels
from dryfit.model.node_classes import BlockDevice, NodeClass
from dryfit.model.pools import Kubelet, NodePool
from dryfit.model.problems import InputError
from dryfit.model.quantities import GIB, MAX_AMOUNT, MIB
from dryfit.model.scenario import Scenario
from dryfit.model.settings import KarpenterSettings


def sizes_of(catalog, reserved_enis=0, **node_class):
    return estimate_sizes(catalog, NodeClass(name="x", **node_class), KarpenterSettings(reserved_enis=reserved_enis))


def disk(device, gib=None, is_root=False):
    return BlockDevice(device_name=f"/dev/{device}", size_bytes=gib and gib * GIB, is_root=is_root)


@pytest.mark.parametrize(
    ("family", "devices", "gib"),
    [
        ("AL2", [disk("xvdb", 80)], 20),
        ("AL2023", [disk("xvda", 30), disk("xvdb", 80, is_root=True)], 80),
        ("AL2023", [disk("xvda", 30), disk("xvdb", is_root=True)], 30),
        ("Bottlerocket", [disk("xvda", 4), disk("xvdb", 80)], 80),
        ("Bottlerocket", [disk("xvda", 4)], 20),
        ("Windows2025", [disk("xvda", 80)], 50),
        ("Windows2019", [disk("sda1", 80)], 80),
        ("Custom", [disk("xvda", 30), disk("xvdb", 80)], 80),
        ("Custom", [disk("xvda", 30), disk("xvdb")], 20),
        ("Custom", [], 20),
    ],
)
def test_which_disk_holds_ephemeral_storage(catalog, family, devices, gib):
    sizes = sizes_of(catalog, ami_family=family, block_devices=devices)
    assert set(sizes.capacity["ephemeral-storage"]) == {gib * GIB}


@pytest.mark.parametrize(
    ("family", "kubelet", "reserved_enis", "pods", "pods_reserved_for"),
    [
        ("AL2023", {}, 0, 29, 29),
        ("AL2023", {"max_pods": 110}, 0, 110, 29),
        ("AL2023", {"max_pods": 0}, 0, 0, 29),
        ("AL2023", {"pods_per_core": 0}, 1, 20, 29),
        ("AL2", {}, 3, 0, 29),
        ("Custom", {"pods_per_core": 4}, 0, 8, 29),
        ("Bottlerocket", {"pods_per_core": 4}, 1, 20, 20),
        ("Windows2022", {}, 3, 110, 110),
        ("Windows2022", {"pods_per_core": 4}, 0, 8, 8),
    ],
)
def test_pods_and_the_memory_reserved_for_them(catalog, family, kubelet, reserved_enis, pods, pods_reserved_for):
    sizes = sizes_of(catalog, reserved_enis, ami_family=family, kubelet=Kubelet(**kubelet))
    m5_large = catalog.index["m5.large"]
    assert sizes.allocatable["pods"][m5_large] == pods
    assert sizes.kube_reserved["memory"][m5_large] == (11 * pods_reserved_for + 255) * MIB


def test_a_threshold_of_100_percent_is_off(catalog):
    sizes = sizes_of(catalog, kubelet=Kubelet(eviction_hard={"memory.available": "100%", "nodefs.available": "1Gi"}))
    assert (set(sizes.eviction["memory"]), set(sizes.eviction["ephemeral-storage"])) == ({0}, {GIB})


@pytest.mark.parametrize("written", ["1GB", "", "%", "nan%", "150%", "-5%", "-1Gi"])
def test_a_threshold_that_the_kubelet_refuses_is_an_input_error(catalog, written):
    with pytest.raises(InputError, match=rf"EC2NodeClass x: spec.kubelet.evictionHard.nodefs.available: '{written}'"):
        sizes_of(catalog, kubelet=Kubelet(eviction_hard={"nodefs.available": written}))


def test_huge_reservations_leave_nothing_rather_than_overflow(catalog):
    huge = {"memory": MAX_AMOUNT, "pid": 1000}
    kubelet = Kubelet(kube_reserved=huge, system_reserved=huge, eviction_hard={"memory.available": "8Ei"})
    assert (sizes_of(catalog, kubelet=kubelet).allocatable["memory"] < 0).all()


def test_the_kubelet_takes_its_percentage_of_real_memory_but_karpenter_keeps_its_first(catalog):
    sizes = sizes_of(catalog, kubelet=Kubelet(eviction_hard={"memory.available": "25%"}))
    real = sizes.capacity["memory"] + 400 * MIB
    assert sizes.allocatable_memory(real) - sizes.allocatable["memory"] == pytest.approx(300 * MIB, abs=1)
    assert set(sizes.with_discovered_memory(real).allocatable["memory"] - sizes.allocatable["memory"]) == {400 * MIB}


@pytest.mark.parametrize(
    ("family", "name", "resource", "amount"),
    [
        ("AL2023", "g5.12xlarge", "nvidia.com/gpu", 4),
        ("AL2023", "g5.12xlarge", "amd.com/gpu", 0),
        ("AL2023", "trn1.32xlarge", "aws.amazon.com/neuron", 16),
        ("AL2023", "trn1.32xlarge", "aws.amazon.com/neuroncore", 32),
        ("AL2023", "p5.48xlarge", "vpc.amazonaws.com/efa", 32),
        ("AL2023", "m5.large", "vpc.amazonaws.com/pod-eni", 9),
        ("AL2023", "t3.large", "vpc.amazonaws.com/pod-eni", 0),
        ("AL2023", "m5.large", "vpc.amazonaws.com/PrivateIPv4Address", 0),
        ("Windows2022", "m5.large", "vpc.amazonaws.com/PrivateIPv4Address", 9),
        ("Windows2022", "m6g.large", "vpc.amazonaws.com/PrivateIPv4Address", 0),
    ],
)
def test_extended_resources(catalog, family, name, resource, amount):
    assert sizes_of(catalog, ami_family=family).allocatable[resource][catalog.index[name]] == amount


def test_windows_runs_on_amd64_alone(catalog):
    sizes = sizes_of(catalog, ami_family="Windows2019")
    assert sizes.launchable.tolist() == (catalog.arch == "amd64").tolist()
    assert sizes.labels_of(catalog.index["m5.large"])[labels.WINDOWS_BUILD] == "10.0.17763"
    assert labels.OS not in sizes.labels_of(catalog.index["m6g.large"])


def test_only_al2023_rules_out_a1(catalog):
    families = catalog.labels[labels.INSTANCE_FAMILY]
    is_a1 = [families.value_of(position) == "a1" for position in range(len(catalog.names))]
    assert (~sizes_of(catalog).launchable).tolist() == is_a1
    assert sizes_of(catalog, ami_family="AL2").launchable.all()


def test_every_well_known_key_has_a_column_unless_the_offering_or_pool_decides_it(catalog):
    elsewhere = {labels.ZONE, labels.ZONE_ID, labels.REGION, labels.CAPACITY_TYPE, labels.NODEPOOL}
    elsewhere |= {labels.AWS_PREFIX + name for name in ("placement-group-id", "placement-group-partition")}
    assert sizes_of(catalog).labels.keys() == labels.WELL_KNOWN - elsewhere - {labels.INSTANCE_TENANCY}


@pytest.mark.parametrize(("name", "mbps"), [("m5.large", "750"), ("c6in.32xlarge", "200000"), ("c4.large", None)])
def test_network_bandwidth(catalog, name, mbps):
    assert catalog.labels[labels.AWS_PREFIX + "instance-network-bandwidth"].value_of(catalog.index[name]) == mbps


def test_the_table_has_unused_missing_and_overridden_classes(catalog):
    pools = [NodePool(name="new"), NodePool(name="old", kubelet=Kubelet(max_pods=7))]
    spare = NodeClass(name="spare", kubelet=Kubelet(max_pods=50))
    table = node_sizes(Scenario(pools=pools, node_classes=[spare]), catalog).query("instance_type == 'm5.large'")
    assert dict(zip(table.node_class, table.pods, strict=True)) == {"default": 29, "default/old": 7, "spare": 50}


def test_an_empty_scenario_is_sized_by_default_on_the_embedded_catalog():
    assert node_sizes(Scenario()).set_index("instance_type").loc["m5.large", "cpu_milli"] == 1930
