/* The keys of a task's `config`, for each driver. */
#include "model/driver_config.h"

#define AT(member) offsetof(struct process_config, member)
static const struct field raw_exec_config_fields[] = {
    {"Command", "command", &type_string, AT(command), .flags = FIELD_REQUIRED},
    {"Args", "args", &type_strlist, AT(args)},
    {"WorkDir", "work_dir", &type_string, AT(work_dir)},
    {0},
};
#undef AT
const struct type type_raw_exec_config = STRUCT_TYPE(struct process_config, raw_exec_config_fields);

#define AT(member) offsetof(struct process_config, member)
static const struct field exec_config_fields[] = {
    {"Command", "command", &type_string, AT(command), .flags = FIELD_REQUIRED},
    {"Args", "args", &type_strlist, AT(args)},
    {"WorkDir", "work_dir", &type_string, AT(work_dir)},
    {"PidMode", "pid_mode", &type_string, AT(pid_mode)},
    {"IpcMode", "ipc_mode", &type_string, AT(ipc_mode)},
    {"CapAdd", "cap_add", &type_strlist, AT(cap_add)},
    {"CapDrop", "cap_drop", &type_strlist, AT(cap_drop)},
    {0},
};
#undef AT
const struct type type_exec_config = STRUCT_TYPE(struct process_config, exec_config_fields);

#define AT(member) offsetof(struct process_config, member)
static const struct field proxy_config_fields[] = {
    {"Args", "args", &type_strlist, AT(args)},
    {0},
};
#undef AT
const struct type type_proxy_config = STRUCT_TYPE(struct process_config, proxy_config_fields);

#define AT(member) offsetof(struct docker_auth, member)
static const struct field docker_auth_fields[] = {
    {"Username", "username", &type_string, AT(username)},
    {"Password", "password", &type_string, AT(password)},
    {"Email", "email", &type_string, AT(email)},
    {"ServerAddress", "server_address", &type_string, AT(server_address)},
    {0},
};
#undef AT
const struct type type_docker_auth = STRUCT_TYPE(struct docker_auth, docker_auth_fields);

#define AT(member) offsetof(struct docker_device, member)
static const struct field docker_device_fields[] = {
    {"HostPath", "host_path", &type_string, AT(host_path), .flags = FIELD_REQUIRED},
    {"ContainerPath", "container_path", &type_string, AT(container_path)},
    {"CgroupPermissions", "cgroup_permissions", &type_string, AT(cgroup_permissions), .fallback = "rwm"},
    {0},
};
#undef AT
static const struct type type_docker_device = STRUCT_TYPE(struct docker_device, docker_device_fields);

#define AT(member) offsetof(struct docker_logging, member)
static const struct field docker_logging_fields[] = {
    {"Type", "type", &type_string, AT(type)},
    {"Driver", "driver", &type_string, AT(driver)},
    {"Config", "config", &type_strmap, AT(config)},
    {0},
};
#undef AT
const struct type type_docker_logging = STRUCT_TYPE(struct docker_logging, docker_logging_fields);

#define AT(member) offsetof(struct docker_bind_options, member)
static const struct field docker_bind_options_fields[] = {
    {"Propagation", "propagation", &type_string, AT(propagation)},
    {0},
};
#undef AT
static const struct type type_docker_bind_options =
    STRUCT_TYPE(struct docker_bind_options, docker_bind_options_fields);

#define AT(member) offsetof(struct docker_tmpfs_options, member)
static const struct field docker_tmpfs_options_fields[] = {
    {"Size", "size", &type_int, AT(size)},
    {"Mode", "mode", &type_int, AT(mode)},
    {0},
};
#undef AT
static const struct type type_docker_tmpfs_options =
    STRUCT_TYPE(struct docker_tmpfs_options, docker_tmpfs_options_fields);

#define AT(member) offsetof(struct docker_volume_driver, member)
static const struct field docker_volume_driver_fields[] = {
    {"Name", "name", &type_string, AT(name)},
    {"Options", "options", &type_strmap, AT(options)},
    {0},
};
#undef AT
static const struct type type_docker_volume_driver =
    STRUCT_TYPE(struct docker_volume_driver, docker_volume_driver_fields);

#define AT(member) offsetof(struct docker_volume_options, member)
static const struct field docker_volume_options_fields[] = {
    {"NoCopy", "no_copy", &type_bool, AT(no_copy)},
    {"Labels", "labels", &type_strmap, AT(labels)},
    {"DriverConfig", "driver_config", &type_docker_volume_driver, AT(driver_config)},
    {0},
};
#undef AT
static const struct type type_docker_volume_options =
    STRUCT_TYPE(struct docker_volume_options, docker_volume_options_fields);

#define AT(member) offsetof(struct docker_mount, member)
static const struct field docker_mount_fields[] = {
    {"Type", "type", &type_string, AT(type), .fallback = "volume"},
    {"Target", "target", &type_string, AT(target)},
    {"Source", "source", &type_string, AT(source)},
    {"Readonly", "readonly", &type_bool, AT(readonly)},
    {"BindOptions", "bind_options", &type_docker_bind_options, AT(bind_options)},
    {"TmpfsOptions", "tmpfs_options", &type_docker_tmpfs_options, AT(tmpfs_options)},
    {"VolumeOptions", "volume_options", &type_docker_volume_options, AT(volume_options)},
    {0},
};
#undef AT
static const struct type type_docker_mount = STRUCT_TYPE(struct docker_mount, docker_mount_fields);

#define AT(member) offsetof(struct docker_healthchecks, member)
static const struct field docker_healthchecks_fields[] = {
    {"Disable", "disable", &type_bool, AT(disable)},
    {0},
};
#undef AT
static const struct type type_docker_healthchecks =
    STRUCT_TYPE(struct docker_healthchecks, docker_healthchecks_fields);

#define AT(member) offsetof(struct docker_config, member)
static const struct field docker_config_fields[] = {
    {"Image", "image", &type_string, AT(image), .flags = FIELD_REQUIRED},
    {"Load", "load", &type_string, AT(load)},
    {"ImagePullTimeout", "image_pull_timeout", &type_duration, AT(image_pull_timeout), .fallback = "5m"},
    {"ForcePull", "force_pull", &type_bool, AT(force_pull)},
    {"AuthSoftFail", "auth_soft_fail", &type_bool, AT(auth_soft_fail)},
    {"Auth", "auth", &type_docker_auth, AT(auth)},
    {"Command", "command", &type_string, AT(command)},
    {"WorkDir", "work_dir", &type_string, AT(work_dir)},
    {"Args", "args", &type_strlist, AT(args)},
    {"Entrypoint", "entrypoint", &type_strlist, AT(entrypoint)},
    {"GroupAdd", "group_add", &type_strlist, AT(group_add)},
    {"Init", "init", &type_bool, AT(init)},
    {"Interactive", "interactive", &type_bool, AT(interactive)},
    {"Tty", "tty", &type_bool, AT(tty)},
    {"Healthchecks", "healthchecks", &type_docker_healthchecks, AT(healthchecks)},
    {"Labels", "labels", &type_strmap, AT(labels)},
    {"Logging", "logging", &type_docker_logging, AT(logging)},
    {"NetworkMode", "network_mode", &type_string, AT(network_mode)},
    {"Hostname", "hostname", &type_string, AT(hostname)},
    {"Ipv4Address", "ipv4_address", &type_string, AT(ipv4_address)},
    {"Ipv6Address", "ipv6_address", &type_string, AT(ipv6_address)},
    {"MacAddress", "mac_address", &type_string, AT(mac_address)},
    {"Ports", "ports", &type_strlist, AT(ports)},
    {"NetworkAliases", "network_aliases", &type_strlist, AT(network_aliases)},
    {"ExtraHosts", "extra_hosts", &type_strlist, AT(extra_hosts)},
    {"DnsServers", "dns_servers", &type_strlist, AT(dns_servers)},
    {"DnsSearchDomains", "dns_search_domains", &type_strlist, AT(dns_search_domains)},
    {"DnsOptions", "dns_options", &type_strlist, AT(dns_options)},
    {"PortMap", "port_map", MAP_TO(&type_int), AT(port_map)},
    {"AdvertiseIpv6Address", "advertise_ipv6_address", &type_bool, AT(advertise_ipv6_address)},
    {"Volumes", "volumes", &type_strlist, AT(volumes)},
    {"VolumeDriver", "volume_driver", &type_string, AT(volume_driver)},
    {"Mount", "mount", LIST_OF(&type_docker_mount), AT(mount)},
    {"Mounts", "mounts", LIST_OF(&type_docker_mount), AT(mounts)},
    {"Devices", "devices", LIST_OF(&type_docker_device), AT(devices)},
    {"StorageOpt", "storage_opt", &type_strmap, AT(storage_opt)},
    {"ReadonlyRootfs", "readonly_rootfs", &type_bool, AT(readonly_rootfs)},
    {"Privileged", "privileged", &type_bool, AT(privileged)},
    {"CapAdd", "cap_add", &type_strlist, AT(cap_add)},
    {"CapDrop", "cap_drop", &type_strlist, AT(cap_drop)},
    {"SecurityOpt", "security_opt", &type_strlist, AT(security_opt)},
    {"IpcMode", "ipc_mode", &type_string, AT(ipc_mode)},
    {"PidMode", "pid_mode", &type_string, AT(pid_mode)},
    {"UtsMode", "uts_mode", &type_string, AT(uts_mode)},
    {"UsernsMode", "userns_mode", &type_string, AT(userns_mode)},
    {"Runtime", "runtime", &type_string, AT(runtime)},
    {"Isolation", "isolation", &type_string, AT(isolation)},
    {"Sysctl", "sysctl", &type_strmap, AT(sysctl)},
    {"Ulimit", "ulimit", &type_strmap, AT(ulimit)},
    {"CpusetCpus", "cpuset_cpus", &type_string, AT(cpuset_cpus)},
    {"CpuHardLimit", "cpu_hard_limit", &type_bool, AT(cpu_hard_limit)},
    {"MemoryHardLimit", "memory_hard_limit", &type_int, AT(memory_hard_limit)},
    {"PidsLimit", "pids_limit", &type_int, AT(pids_limit)},
    {"ShmSize", "shm_size", &type_int, AT(shm_size)},
    {"CpuCfsPeriod", "cpu_cfs_period", &type_int, AT(cpu_cfs_period), .fallback = "100000"},
    {0},
};
#undef AT
const struct type type_docker_config = STRUCT_TYPE(struct docker_config, docker_config_fields);

#define AT(member) offsetof(struct driver_network, member)
static const struct field driver_network_fields[] = {
    {"IP", NULL, &type_string, AT(address)},
    {"AutoAdvertise", NULL, &type_bool, AT(auto_advertise)},
    {"PortMap", NULL, MAP_TO(&type_int), AT(port_map)},
    {0},
};
#undef AT
const struct type type_driver_network = STRUCT_TYPE(struct driver_network, driver_network_fields);
