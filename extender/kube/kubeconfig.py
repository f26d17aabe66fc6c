"""Finds the cluster and the credentials as kubectl does."""

import logging
import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import yaml
from kubernetes.client.configuration import Configuration
from kubernetes.config import incluster_config, kube_config

from extender.model.errors import InputError

_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Access(NamedTuple):
    configuration: Configuration
    impersonation: list[tuple[str, str]]


def _anchored(entry: dict[str, Any], directory: Path) -> None:
    """Relative paths start from the file that has them."""
    for key in _PATHS:
        if entry.get(key):
            entry[key] = str(directory / entry[key])
    plugin = entry.get("exec")
    if plugin and os.sep in plugin.get("command", ""):
        plugin["command"] = str(directory / plugin["command"])


def _merged(paths: list[Path]) -> dict[str, Any]:
    """The first file to set a value or to name an entry wins."""
    current = ""
    named: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for path in paths:
        given = yaml.safe_load(path.read_bytes()) or {}
        if not isinstance(given, dict):
            raise InputError(f"{path} is not a kubeconfig")
        current = current or given.get("current-context") or ""
        for section, field in _SECTIONS.items():
            for entry in given.get(section) or ():
                _anchored(entry.setdefault(field, {}) or {}, path.absolute().parent)
                named[section].setdefault(entry["name"], entry)
    return {"current-context": current} | {section: list(entry.values()) for section, entry in named.items()}


def _files(kubeconfig: str | None) -> tuple[str, list[Path]]:
    given = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = (Path(os.path.expanduser(file)) for file in given.split(os.pathsep) if file)
    return given, [path for path in paths if path.exists() and not path.is_dir()]


def _entry(config: dict[str, Any], section: str, name: object) -> dict[str, Any]:
    return next((entry[_SECTIONS[section]] or {} for entry in config[section] if entry["name"] == name), {})


class _Loader(kube_config.KubeConfigLoader):
    def _load_from_exec_plugin(self) -> Any:
        """The client logs a plugin's failure and goes on with no credentials at all."""
        failures: list[logging.LogRecord] = []

        def capture(record: logging.LogRecord) -> bool:
            failures.append(record)
            return False

        logging.root.addFilter(capture)
        try:
            loaded = super()._load_from_exec_plugin()  # type: ignore[no-untyped-call]
        finally:
            logging.root.removeFilter(capture)
        if failures and not loaded:
            plugin = self._user["exec"].value  # type: ignore[index]
            hint = f". {plugin['installHint']}" if plugin.get("installHint") else ""
            raise InputError(
                f"the exec plugin {plugin.get('command')} failed: {failures[0].getMessage()}{hint}"
            )
        return loaded


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    headers = [
        (f"Impersonate-{name}", user[key])
        for name, key in (("User", "as"), ("Uid", "as-uid"))
        if user.get(key)
    ]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers


def load(kubeconfig: str | None, context: str | None) -> Access:
    """A kubeconfig that names a context comes first, and then the in-cluster account."""
    source, files = _files(kubeconfig)
    in_cluster = not (kubeconfig or context) and bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
    if not (files or in_cluster):
        hint = "" if kubeconfig else "; give --kubeconfig or --snapshot"
        raise InputError(f"kubeconfig {source}: no such file{hint}")
    configuration = Configuration()
    source = f"kubeconfig {source}"
    try:
        config = _merged(files)
        context = context or config["current-context"]
        if not context:
            if not in_cluster:
                raise InputError("no current-context is set; give --context")
            source = "the in-cluster account"
            incluster_config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            return Access(configuration, [])
        _Loader(config, context).load_and_set(configuration)  # type: ignore[no-untyped-call]
        if configuration.proxy:  # Go lets a SOCKS5 proxy resolve names.
            configuration.proxy = configuration.proxy.replace("socks5://", "socks5h://", 1)
        user_name = _entry(config, "contexts", context).get("user")
        return Access(configuration, _impersonation(_entry(config, "users", user_name)))
    except Exception as error:  # The loaders let through whatever a malformed file makes them raise.
        raise InputError(f"{source}: {' '.join(str(error).split())}") from None


def context_namespace(kubeconfig: str | None, context: str | None) -> str:
    """The namespace that kubectl would use."""
    try:
        _, files = _files(kubeconfig)
        config = _merged(files)
        context = context or config["current-context"]
        if context:
            return str(_entry(config, "contexts", context).get("namespace") or "default")
        return Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()
    except Exception:  # No kubeconfig, or one that connecting will explain.
        return "default"
