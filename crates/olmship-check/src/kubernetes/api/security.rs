//! Validates security contexts, host namespaces and the pod's operating system.

use olmship_base::yaml::Node;

use super::Syntax::{self, Between, DnsSubdomain, OneOf, RelativePath, Text};
use super::Validation;
use super::pod::Pod;

const ID: Syntax = Between(0, i32::MAX as i64);
const PROFILE: Syntax = OneOf(&["RuntimeDefault", "Localhost", "Unconfined"]);
const LINUX_ONLY: [&str; 15] = [
    "appArmorProfile",
    "seLinuxOptions",
    "seLinuxChangePolicy",
    "seccompProfile",
    "fsGroup",
    "fsGroupChangePolicy",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "runAsUser",
    "runAsGroup",
    "capabilities",
    "readOnlyRootFilesystem",
    "privileged",
    "allowPrivilegeEscalation",
    "procMount",
];

pub(super) fn validate_pod<'a>(pod: Pod<'a>, v: &mut Validation<'a>) {
    let context = pod.spec.get("securityContext");
    validate_common(context, v);
    v.if_set(context.get("fsGroup"), ID);
    v.each(context.get("supplementalGroups"), ID);
    v.if_set(context.get("fsGroupChangePolicy"), OneOf(&["OnRootMismatch", "Always"]));
    v.if_set(context.get("supplementalGroupsPolicy"), OneOf(&["Merge", "Strict"]));
    v.if_set(context.get("seLinuxChangePolicy"), OneOf(&["Recursive"]));
    validate_sysctls(pod, v);
    validate_host_namespaces(pod, v);
    validate_system(pod, v);
    validate_host_processes(pod, v);
}

pub(super) fn validate_container<'a>(context: Node<'a>, v: &mut Validation<'a>) {
    validate_common(context, v);
    v.if_set(context.get("procMount"), OneOf(&["Default", "Unmasked"]));
    let escalation = context.get("allowPrivilegeEscalation");
    let is_privileged = context.get("privileged").is_true()
        || context.at("capabilities.add").texts().any(|name| name == "CAP_SYS_ADMIN");
    v.refuse_if(
        is_privileged && escalation.as_bool() == Some(false),
        escalation,
        "`allowPrivilegeEscalation` cannot be false with `privileged` or CAP_SYS_ADMIN",
    );
}

fn validate_common<'a>(context: Node<'a>, v: &mut Validation<'a>) {
    v.if_set(context.get("runAsUser"), ID);
    v.if_set(context.get("runAsGroup"), ID);
    for profile in context.each_set(&["seccompProfile", "appArmorProfile"]) {
        let file = profile.get("localhostProfile");
        v.required(profile, "type", PROFILE);
        if profile.get("type").text() != "Localhost" {
            v.forbidden_if_set(file, "unless the type is Localhost");
        } else if profile.key().text() == "seccompProfile" && file.is_set() {
            v.value(file, RelativePath);
        } else {
            v.required(profile, "localhostProfile", Text);
            v.refuse_if(file.text().trim() != file.text(), file, "a profile's name cannot start or end with a space");
        }
    }
    let windows = context.get("windowsOptions");
    v.if_set(windows.get("gmsaCredentialSpecName"), DnsSubdomain);
    v.if_set(windows.get("gmsaCredentialSpec"), Text);
    let user = windows.get("runAsUserName");
    v.refuse_if(user.is_set() && !is_windows_user(user.text()), user, "this is not a Windows user's name");
}

fn is_windows_user(text: &str) -> bool {
    let user = text.split_once('\\').map_or(text, |(_, user)| user);
    user.len() <= 104
        && user.contains(|c| c != '.' && c != ' ')
        && !user.contains(|c: char| c.is_control() || r#""/\:;|=,+*?<>@[]"#.contains(c))
}

fn validate_sysctls<'a>(pod: Pod<'a>, v: &mut Validation<'a>) {
    let names = pod.spec.at("securityContext.sysctls").items().map(|sysctl| sysctl.get("name"));
    v.unique(names.clone());
    for name in names {
        let as_domain = name.text().replace('/', ".").replace('_', "-");
        v.refuse_if(!DnsSubdomain.allows_text(&as_domain), name, "a sysctl's name is like net.core.somaxconn");
        let is_ipc =
            ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."].iter().any(|start| as_domain.starts_with(start));
        let is_hosts = (as_domain.starts_with("net.") && pod.spec.get("hostNetwork").is_true())
            || (is_ipc && pod.spec.get("hostIPC").is_true());
        v.refuse_if(is_hosts, name, "a pod cannot set a sysctl of a namespace that it shares with the host");
    }
}

fn validate_host_namespaces<'a>(pod: Pod<'a>, v: &mut Validation<'a>) {
    if pod.spec.get("hostPID").is_true() {
        v.forbidden(pod.spec.get("shareProcessNamespace"), "with `hostPID`");
    }
    if pod.spec.get("hostUsers").as_bool() == Some(false) {
        let devices = pod.containers().map(|container| container.get("volumeDevices"));
        for node in pod.spec.each_set(&["hostNetwork", "hostPID", "hostIPC"]).chain(devices) {
            v.forbidden(node, "with `hostUsers: false`");
        }
        return;
    }
    for mount in pod.containers().map(|container| container.at("securityContext.procMount")) {
        v.refuse_if(mount.text() == "Unmasked", mount, "an unmasked /proc needs `hostUsers: false`");
    }
}

fn validate_system<'a>(pod: Pod<'a>, v: &mut Validation<'a>) {
    let system = pod.spec.get("os");
    if !system.is_set() {
        return;
    }
    v.required(system, "name", OneOf(&["linux", "windows"]));
    let is_windows = system.get("name").text() == "windows";
    for context in pod.containers().chain([pod.spec]).map(|holder| holder.get("securityContext")) {
        if is_windows {
            context.each_set(&LINUX_ONLY).for_each(|node| v.forbidden_if_set(node, "on a Windows pod"));
            v.forbidden(context.get("sysctls"), "on a Windows pod");
        } else {
            v.forbidden_if_set(context.get("windowsOptions"), "on a Linux pod");
        }
    }
    if is_windows {
        pod.spec.each_set(&["hostPID", "hostIPC"]).for_each(|node| v.forbidden(node, "on a Windows pod"));
        for node in pod.spec.each_set(&["hostUsers", "shareProcessNamespace", "resources"]) {
            v.forbidden_if_set(node, "on a Windows pod");
        }
    }
}

fn validate_host_processes<'a>(pod: Pod<'a>, v: &mut Validation<'a>) {
    let setting = |holder: Node<'a>| holder.at("securityContext.windowsOptions.hostProcess");
    let mut settings = pod.containers().map(|container| setting(container).or(setting(pod.spec)));
    let Some(first) = settings.clone().chain([setting(pod.spec)]).find(|setting| setting.is_true()) else { return };
    v.refuse_if(
        !(settings.all(Node::is_true)
            && setting(pod.spec).as_bool() != Some(false)
            && pod.spec.get("hostNetwork").is_true()),
        first,
        "`hostProcess` must hold for the whole pod, and needs `hostNetwork`",
    );
}
