/* What drivers are told: a task's `config`, and the agent's `plugin "name" { config { } }`. */
#pragma once

#include "base/error.h"
#include "model/setting_check.h"

/* ---- A task's config ---- */

/* Of raw_exec, exec and muster-proxy, whose tables each have some of these. */
struct process_config {
    char *command;
    struct strlist args;
    char *work_dir;
    char *pid_mode, *ipc_mode;
    struct strlist cap_add, cap_drop;
};

struct docker_auth {
    char *username, *password, *email, *server_address;
};

struct docker_device {
    char *host_path, *container_path, *cgroup_permissions;
};

struct docker_logging {
    char *type;
    char *driver; /* Another name for `type`. */
    struct strmap config;
};

struct docker_bind_options {
    char *propagation;
};

struct docker_tmpfs_options {
    int64_t size, mode;
};

struct docker_volume_driver {
    char *name;
    struct strmap options;
};

struct docker_volume_options {
    bool no_copy;
    struct strmap labels;
    struct docker_volume_driver driver_config;
};

struct docker_mount {
    char *type, *target, *source;
    bool readonly;
    struct docker_bind_options bind_options;
    struct docker_tmpfs_options tmpfs_options;
    struct docker_volume_options volume_options;
};

struct docker_healthchecks {
    bool disable;
};

struct docker_config {
    char *image, *load;
    nanos image_pull_timeout;
    bool force_pull, auth_soft_fail;
    struct docker_auth auth;

    char *command, *work_dir;
    struct strlist args, entrypoint, group_add;
    bool init, interactive, tty;
    struct docker_healthchecks healthchecks;
    struct strmap labels;
    struct docker_logging logging;

    char *network_mode, *hostname, *ipv4_address, *ipv6_address, *mac_address;
    struct strlist ports, network_aliases, extra_hosts, dns_servers, dns_search_domains, dns_options;
    MAP(int64_t) port_map;
    bool advertise_ipv6_address;

    struct strlist volumes;
    char *volume_driver;
    VEC(struct docker_mount) mount, mounts;
    VEC(struct docker_device) devices;
    struct strmap storage_opt;
    bool readonly_rootfs;

    bool privileged;
    struct strlist cap_add, cap_drop, security_opt;
    char *ipc_mode, *pid_mode, *uts_mode, *userns_mode, *runtime, *isolation;
    struct strmap sysctl, ulimit;

    char *cpuset_cpus;
    bool cpu_hard_limit;
    int64_t cpu_cfs_period, memory_hard_limit, pids_limit, shm_size;
};

extern const struct type type_raw_exec_config, type_exec_config, type_proxy_config, type_docker_config,
    type_docker_auth, type_docker_logging;

/* For validation, before interpolation: adds a message for each unknown key (with a suggestion),
 * missing key and value that cannot fit. A string with ${...} in it fits anything. Adds nothing for
 * a driver that muster lacks. `key` is the top-level key at fault, or NULL. */
void driver_config_check(const char *driver, const struct value *config,
                         void (*report)(void *context, const char *key, const char *message), void *context);

/* Decodes an interpolated config into a zeroed struct of one of the types above, with its defaults.
 * On failure (ERROR_INVALID) the struct is cleared. */
int driver_config_decode(const struct type *type, const struct value *config, void *out, struct error *err);

/* For pid_mode and ipc_mode of exec, named by `key`: "private", "host" or empty. */
int namespace_mode_check(const char *key, const char *mode, struct error *err);

/* ---- What a driver reports ---- */

/* For address_mode = "driver". */
struct driver_network {
    char *address;         /* Bare; IPv6 with advertise_ipv6_address. Empty when the container has none. */
    bool auto_advertise;   /* address_mode = "auto" should use it too. */
    MAP(int64_t) port_map; /* Label to the port inside the container. */
};
extern const struct type type_driver_network;

/* ---- The agent's plugin blocks. Each type is the content of `config { }`. ---- */

struct raw_exec_plugin {
    bool enabled, no_cgroups;
};

struct exec_plugin {
    uint64_t unset;
    char *default_pid_mode, *default_ipc_mode;
    bool no_pivot_root;
    struct strlist allow_caps;
    int64_t pids_limit;
};

struct docker_plugin_auth {
    char *config, *helper;
};

struct docker_plugin_tls {
    char *cert, *key, *ca;
};

struct docker_plugin_dangling {
    uint64_t unset;
    bool enabled, dry_run;
    nanos period, creation_grace;
};

struct docker_plugin_gc {
    uint64_t unset;
    bool image, container;
    nanos image_delay;
    struct docker_plugin_dangling dangling_containers;
};

struct docker_plugin_volumes {
    bool enabled;
    char *selinuxlabel;
};

struct docker_plugin {
    uint64_t unset;
    char *endpoint;
    struct docker_plugin_auth auth;
    struct docker_plugin_tls tls;
    struct docker_plugin_gc gc;
    struct docker_plugin_volumes volumes;
    struct docker_logging logging;
    bool allow_privileged, disable_log_collection;
    struct strlist allow_caps, allow_runtimes, extra_labels;
    char *infra_image;
    nanos infra_image_pull_timeout, pull_activity_timeout;
    int64_t pids_limit;
};

struct plugins_config {
    struct raw_exec_plugin raw_exec;
    struct exec_plugin exec;
    struct docker_plugin docker;
};

extern const struct type type_raw_exec_plugin, type_docker_plugin;
/* Its rows are named after the plugins: find the row whose hcl_name is the block's label. */
extern const struct type type_plugins_config;

/* Fills a zeroed struct with Nomad's defaults. Decode plugin blocks over it. */
void plugins_config_init(struct plugins_config *plugins);
/* Applies the older spellings in `client { options }`, such as "driver.raw_exec.enable". */
void plugins_config_apply_options(struct plugins_config *plugins, const struct strmap *options,
                                  const struct setting_check *check);
bool plugins_config_knows_option(const char *name);
/* Refuses unknown modes, capabilities and endpoints. A setting's path starts with its plugin's name. */
void plugins_config_check(const struct plugins_config *plugins, const struct setting_check *check);
