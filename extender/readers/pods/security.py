"""Finds the checks of the Pod Security Standards that a pod's spec fails."""

from typing import Any

from msgspec import field

from extender.model.pod_security import USER_NAMESPACE
from extender.readers.parts.containers import Hooks, WireContainer, WithContainers
from extender.readers.parts.decoding import Wire, convert

_BASELINE_CAPABILITIES = {
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
}
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
}
_SELINUX_TYPES = ("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_CONFINED = ("RuntimeDefault", "Localhost")


class _Typed(Wire):
    type: str | None = None


class _Named(Wire):
    name: str = ""


class _SeLinux(_Typed):
    user: str | None = None
    role: str | None = None


class _Capabilities(Wire):
    add: list[str] | None = None
    drop: list[str] | None = None


class _Windows(Wire):
    host_process: bool | None = None


class _Context(Wire):
    """The securityContext of a pod or of a container."""

    privileged: bool | None = None
    allow_privilege_escalation: bool | None = None
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    proc_mount: str | None = None
    capabilities: _Capabilities | None = None
    seccomp_profile: _Typed | None = None
    app_armor_profile: _Typed | None = None
    se_linux_options: _SeLinux | None = None
    windows_options: _Windows | None = None
    sysctls: list[_Named] | None = None


class _Spec(WithContainers):
    security_context: _Context | None = None
    host_pid: bool | None = field(default=None, name="hostPID")
    host_ipc: bool | None = field(default=None, name="hostIPC")
    os: _Named | None = None
    has_host_path: bool = False  # These two stand for its volumes.
    has_restricted_volume: bool = False


def _names_a_host(container: WireContainer) -> bool:
    hooks = container.lifecycle or Hooks()
    probes = (container.liveness_probe, container.readiness_probe, container.startup_probe)
    for handler in filter(None, (*probes, hooks.post_start, hooks.pre_stop)):
        if any(address and address.host for address in (handler.http_get, handler.tcp_socket)):
            return True
    return False


def _added(context: _Context) -> set[str]:
    return set((context.capabilities or _Capabilities()).add or ())


def _is_unconfined(profile: _Typed | None) -> bool:
    return profile is not None and profile.type not in _CONFINED


def _has_custom_selinux(context: _Context) -> bool:
    options = context.se_linux_options or _SeLinux()
    return bool(options.user or options.role) or (options.type or "") not in _SELINUX_TYPES


def _keeps_capabilities(context: _Context) -> bool:
    dropped = (context.capabilities or _Capabilities()).drop or ()
    return "ALL" not in dropped or not _added(context) <= {"NET_BIND_SERVICE"}


def _may_run_as_root(pod: _Context, containers: list[_Context]) -> bool:
    if any(context.run_as_non_root is False for context in (pod, *containers)):
        return True
    return not pod.run_as_non_root and not all(context.run_as_non_root for context in containers)


def _lacks_seccomp(pod: _Context, containers: list[_Context]) -> bool:
    return pod.seccomp_profile is None and any(context.seccomp_profile is None for context in containers)


def failed_checks(given: Any) -> tuple[str, ...]:
    """By their names in `STANDARDS`."""
    spec = convert(given, _Spec, "spec")
    containers = spec.all_containers
    pod = spec.security_context or _Context()
    own = [convert(each.security_context or {}, _Context, "securityContext") for each in containers]
    every = [pod, *own]
    is_linux = spec.os is None or spec.os.name != "windows"
    fails = {
        "hostProcess": any(each.windows_options and each.windows_options.host_process for each in every),
        "hostNamespaces": spec.host_network or spec.host_pid or spec.host_ipc,
        "privileged": any(context.privileged for context in own),
        "addedCapabilities": any(_added(context) - _BASELINE_CAPABILITIES for context in own),
        "hostPathVolumes": spec.has_host_path,
        "hostPorts": any(port.host_port for container in containers for port in container.ports or ()),
        "hostProbes": any(map(_names_a_host, containers)),
        "appArmorProfile": any(_is_unconfined(context.app_armor_profile) for context in every),
        "seLinuxOptions": any(map(_has_custom_selinux, every)),
        "procMount": any(context.proc_mount not in (None, "Default") for context in own),
        "unconfinedSeccomp": any(_is_unconfined(context.seccomp_profile) for context in every),
        "sysctls": any(sysctl.name not in _SAFE_SYSCTLS for sysctl in pod.sysctls or ()),
        "volumeTypes": spec.has_restricted_volume,
        "allowPrivilegeEscalation": is_linux
        and any(context.allow_privilege_escalation is not False for context in own),
        "runAsNonRoot": _may_run_as_root(pod, own),
        USER_NAMESPACE: given.get("hostUsers") is False,
        "runAsUser": any(context.run_as_user == 0 for context in every),
        "seccompProfile": is_linux and _lacks_seccomp(pod, own),
        "capabilities": is_linux and any(map(_keeps_capabilities, own)),
    }
    return tuple(check for check, failed in fails.items() if failed)
