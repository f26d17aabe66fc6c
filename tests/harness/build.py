"""API objects as plain data."""

import json

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
RULES = "affinity-extender/rules"
SCHEDULER = "affinity-scheduler"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def node(name, zone=None, labels=None, cpu="64", **spec):
    room = {"cpu": cpu, "memory": "256Gi", "pods": "250"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name} | ({ZONE: zone} if zone else {}) | (labels or {})},
        "spec": spec,
        "status": {"allocatable": room, "capacity": room},
    }


def nodes(count, zones=3, **options):
    return [node(f"n{i}", f"z{i % zones}", **options) for i in range(count)]


def term(app, key=HOST, **fields):
    """`app` is the value of the label `app`, or a whole selector, or None for no selector."""
    selector = {"matchLabels": {"app": app}} if isinstance(app, str) else app
    return {"topologyKey": key} | ({} if selector is None else {"labelSelector": selector}) | fields


def weighted(weight, of, **fields):
    return {"weight": weight, "podAffinityTerm": of} | fields


def rules(near=(), apart=()):
    """Terms and weighted terms, sorted into the shape of `spec.affinity`."""
    found = {}
    for section, terms in (("podAffinity", near), ("podAntiAffinity", apart)):
        for each in terms:
            found.setdefault(section, {}).setdefault(PREFERRED if "weight" in each else REQUIRED, []).append(
                each
            )
    return found


def pod(
    name, app=None, *, on=None, near=(), apart=(), extra=None, ns="default", labels=None, cpu=None, **spec
):
    """`extra` goes into the rules annotation. `uid`, `meta` and `status` go where they belong."""
    metadata = {"name": name, "namespace": ns, "labels": ({"app": app} if app else {}) | (labels or {})}
    metadata |= ({"uid": spec.pop("uid")} if "uid" in spec else {}) | spec.pop("meta", {})
    if extra is not None:
        metadata["annotations"] = {RULES: extra if isinstance(extra, str) else json.dumps(extra)}
    status = {"status": spec.pop("status")} if "status" in spec else {}
    container = {"name": "main", "image": "example.test/pause"}
    container |= {"resources": {"requests": {"cpu": cpu}}} if cpu else {}
    base = {"schedulerName": SCHEDULER, "containers": [container], "terminationGracePeriodSeconds": 0}
    base |= ({"nodeName": on} if on else {}) | ({"affinity": rules(near, apart)} if near or apart else {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": base | spec} | status


def known(name, app=None, **options):
    """A pod as a server would show it. Its UID is its name."""
    return pod(name, app, **{"uid": name} | options)


def loners(count, app="web", start=0, **options):
    """Pods that each want a node without the others."""
    return [pod(f"{app}-{i}", app, apart=[term(app)], **options) for i in range(start, start + count)]


def workload(kind, template, replicas, **spec):
    metadata = template["metadata"]
    inner = {key: metadata[key] for key in ("labels", "annotations") if key in metadata}
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        "spec": {
            "parallelism" if kind == "Job" else "replicas": replicas,
            "selector": {"matchLabels": {"app": metadata["labels"]["app"]}},
            "template": {"metadata": inner, "spec": template["spec"]},
        }
        | spec,
    }


def listing(items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def binding(pod, node):
    about = pod["metadata"]
    return {
        "PodName": about["name"],
        "PodNamespace": about["namespace"],
        "PodUID": about["uid"],
        "Node": node,
    }


def storage_class(name="zonal", provisioner="disk.example.test", **fields):
    about = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return about | {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"} | fields


def claim(name, of="zonal", ns="default", volume=None, selected=None, **spec):
    """With `volume` it is bound. `selected` is the node that the scheduler has announced."""
    notes = {SELECTED_NODE: selected} if selected else {}
    notes |= {"pv.kubernetes.io/bind-completed": "yes"} if volume else {}
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": ns, "annotations": notes},
        "spec": wanted | {"storageClassName": of} | ({"volumeName": volume} if volume else {}) | spec,
    }


def volume(name, key, value, of="zonal", **spec):
    """It can be reached from the nodes whose label `key` has this value."""
    where = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": of,
            "csi": {"driver": "disk.example.test", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [where]}},
        }
        | spec,
    }


def mounts(*claims):
    return [{"name": f"v{i}", "persistentVolumeClaim": {"claimName": name}} for i, name in enumerate(claims)]


def budget(app, ns="default", status=None, **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": ns},
        "spec": {"selector": {"matchLabels": {"app": app}}} | spec,
    } | ({"status": status} if status else {})


def spread(app, key=ZONE, skew=1, **fields):
    wanted = {"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return wanted | {"labelSelector": {"matchLabels": {"app": app}}} | fields


def owned_by(kind, name, version=None):
    """For a pod's `meta`."""
    owner = {
        "apiVersion": version or ("batch/v1" if kind == "Job" else "apps/v1"),
        "kind": kind,
        "name": name,
        "uid": name,
        "controller": True,
    }
    return {"ownerReferences": [owner]}


def replicas(*where, app="web", kind="ReplicaSet", **options):
    """Ready pods of one controller, on the nodes of these numbers."""
    options = {"meta": owned_by(kind, app), "status": READY} | options
    return [known(f"{app}-{i}", app, on=f"n{n}", **options) for i, n in enumerate(where)]


def named(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def service(app, ns="default", **spec):
    wanted = {"selector": {"app": app}, "ports": [{"port": 443}]}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": app, "namespace": ns},
        "spec": wanted | spec,
    }


def webhook(app, kind="Validating", ns="default", resources=("pods",), **fields):
    """It is served by the Service of this name."""
    hook = {
        "name": f"{app}.example.test",
        "clientConfig": {"service": {"namespace": ns, "name": app}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": list(resources)}
        ],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return named(
        f"{kind}WebhookConfiguration", app, "admissionregistration.k8s.io/v1", webhooks=[hook | fields]
    )


def deployed(*where, app="web", spec=None, **options):
    """A Deployment with its ReplicaSet, and its ready pods on the nodes of these numbers."""
    labels = {"pod-template-hash": "h"}
    replica_set = workload("ReplicaSet", pod(f"{app}-h", app, labels=labels, **options), len(where))
    replica_set["metadata"] |= owned_by("Deployment", app)
    replica_set["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "1"}
    replica_set["spec"]["selector"]["matchLabels"] |= labels
    deployment = workload("Deployment", pod(app, app, **options), len(where), **spec or {})
    meta = options.pop("meta", {}) | owned_by("ReplicaSet", f"{app}-h")
    return [deployment, replica_set, *replicas(*where, app=app, labels=labels, meta=meta, **options)]


def stateful(*where, app="db", spec=None, **options):
    """A StatefulSet, and its ready pods on the nodes of these numbers."""
    stateful_set = workload("StatefulSet", pod(app, app, **options), len(where), **spec or {})
    meta = options.pop("meta", {}) | owned_by("StatefulSet", app)
    return [stateful_set, *replicas(*where, app=app, meta=meta, **options)]
