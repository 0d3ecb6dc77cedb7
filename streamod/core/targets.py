"""Which host, instance or pod sent a series, and which workload a replica belongs to."""

import re

from streamod.core.series import Series

Target = tuple[tuple[str, str], ...]  # labels and their values

_PODS = ("pod", "pod_name", "kubernetes_pod_name", "k8s.pod.name", "k8s_pod_name")
_PROCESSES = ("service.instance.id", "service_instance_id", "container.id", "container_id")
_HOSTS = ("host", "hostname", "host.name", "host_name", "host.id", "host_id", "node", "server", "machine")
_SERVICES = ("service.name", "service_name")
_NAMESPACES = ("namespace", "kubernetes_namespace", "k8s.namespace.name", "k8s_namespace_name", "service.namespace")
_SENDERS = (*_PODS, *_HOSTS[:4], "instance", *_HOSTS[4:], *_PROCESSES, *_SERVICES)
# Telegraf's `instance` is a disk or a core of its `host`. Prometheus's is the sender, whose `host` may be a website.
_SCRAPED_SENDERS = (*_PODS, "instance")
# Inside a container, the host's name is that of a Deployment's pod or a Docker id. Some SDKs name an instance by UUID.
_GENERATED = re.compile(
    r"(?P<pod>.+-[b-df-hj-np-tv-xz24-9]{8,10}-[b-df-hj-np-tv-xz24-9]{5})|[0-9a-f]{12}|[0-9a-f-]{32,64}"
)
_GRAPHITE = re.compile(
    r"(?:collectd|servers?|hosts?|telegraf|netdata|icinga2)\.([^.]+)\."
    r"|(?:[^.]+\.)?([^.]+)\.(?:(?:cpu|df|disk|interface)-[^.]+\.|load\.load\.|memory\.memory-)"  # collectd's plug-ins
)
# What differs between the replicas of one workload.
REPLICA_LABELS = frozenset(
    (
        *_PODS,
        *_PROCESSES,
        *_HOSTS,
        *("instance", "id", "uid", "name", "image", "image_id", "pod_ip", "pod_template_hash", "kubernetes_node"),
        *("controller_revision_hash", "k8s.pod.uid", "k8s.pod.ip", "k8s.pod.start_time", "k8s.node.name"),
        *("k8s.replicaset.name", "container.image.name", "container.image.tag", "service.version", "process.pid"),
    )
)


def target_of(series: Series) -> Target:
    """The labels that name its sender; empty if there are none.

    >>> target_of(Series("cpu", {"core": "0", "host": "a"})), target_of(Series("collectd.b.load.load.midterm", {}))
    ((('host', 'a'),), (('host', 'b'),))
    """
    labels = series.labels
    is_scraped = "instance" in labels and ("job" in labels or labels["instance"].partition(":")[2][-1:].isdecimal())
    for label in _SCRAPED_SENDERS if is_scraped else _SENDERS if labels else ():
        if label in labels:
            own = ((label, labels[label]),)
            return _first(labels, _NAMESPACES) + own if label in _PODS else own
    path = _GRAPHITE.match(series.name) if "." in series.name else None
    return (("host", path[1] or path[2]),) if path else ()


def workload_of(series: Series) -> Series | None:
    """What the same series of every replica of one workload shares; None if it is not a replica's.

    >>> print(workload_of(Series("cpu", {"pod": "cart-7d9f8b6c5-x2k4p", "node": "n1", "mode": "user"})))
    cpu{mode="user",workload="cart"}
    """
    if (owner := owner_of(series, target_of(series))) is None:
        return None
    shared = {label: text for label, text in series.labels.items() if label not in REPLICA_LABELS}
    return Series(series.name, shared | dict(owner))


def owner_of(series: Series, target: Target) -> Target | None:
    """The labels that name the workload of which the series' target is a replica; None if it is no replica."""
    label, name = target[-1] if target else ("", "")
    generated = _GENERATED.fullmatch(name)
    if not (generated or label in _PODS):
        return None
    # A pod is named after its workload, with up to two generated parts added.
    named = "-" in name and (not generated or generated["pod"])
    service = _first(series.labels, (*_SERVICES, "service", "app", "job"))
    return _first(series.labels, _NAMESPACES) + ((("workload", name.rsplit("-", 2)[0]),) if named else service)


def _first(labels: dict[str, str], names: tuple[str, ...]) -> Target:
    return next((((name, labels[name]),) for name in names if name in labels), ())
