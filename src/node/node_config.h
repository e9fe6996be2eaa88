/* Nomad's `client { }` block. */
#pragma once

#include "base/error.h"
#include "model/node.h"
#include "model/setting_check.h"

struct reserved_config {
    int64_t cpu; /* MHz */
    char *cores; /* "0-1,4" */
    int64_t memory_mb;
    int64_t disk_mb;
    char *ports; /* "22,8000-8100" */
};

struct host_volume_config {
    char *name;
    char *path;
    bool read_only;
};

struct host_network_config {
    char *name;
    char *cidr;
    char *interface;
    char *reserved_ports;
};

struct server_join_config {
    struct strlist retry_join;
    struct strlist start_join;
    int64_t retry_max;
    nanos retry_interval;
};

struct artifact_config {
    nanos http_read_timeout;
    char *http_max_size; /* "100GB" */
    nanos git_timeout;
    char *decompression_size_limit;
    int64_t decompression_file_count_limit;
    char *set_environment_variables;
    uint64_t unset;
};

struct wait_config {
    nanos min, max; /* A `max` of 0 is four times `min`; among bounds, it is none. */
};

struct template_config {
    struct wait_config wait, wait_bounds;
    struct strlist function_denylist;
    bool disable_file_sandbox;
    uint64_t unset;
};

struct node_config {
    bool enabled;
    char *state_dir; /* Both default to places under the agent's data_dir. */
    char *alloc_dir;
    struct strlist servers;
    struct server_join_config server_join;

    char *node_class;
    char *node_pool;
    struct strmap meta;
    struct strmap options;
    struct strmap chroot_env;

    char *network_interface;
    int64_t network_speed;
    int64_t cpu_total_compute;
    int64_t memory_total_mb;
    int64_t disk_total_mb;
    int64_t disk_free_mb;
    int64_t min_dynamic_port;
    int64_t max_dynamic_port;
    struct reserved_config reserved;
    VEC(struct host_volume_config) host_volumes;
    VEC(struct host_network_config) host_networks;

    nanos max_kill_timeout;
    bool disable_remote_exec;
    int64_t gc_max_allocs;

    char *cgroup_parent;
    char *cni_path;
    char *cni_config_dir;
    char *bridge_network_name;
    char *bridge_network_subnet;
    char *bridge_network_subnet_ipv6;
    bool bridge_network_hairpin_mode;

    struct artifact_config artifact;
    struct template_config template;
};

extern const struct type type_node_config, type_artifact_config, type_template_config;

/* The names in Nomad's block, and in those inside it, that mean nothing here, and earn a warning. Ends with
 * NULL. */
extern const char *const node_config_ignored[];

bool node_config_lists_servers(const struct node_config *config);

/* "0-1,4" */
bool core_list_parse(const char *text, struct core_ids *out);

/* Call it after type_apply_defaults. */
void node_config_check(const struct node_config *config, const struct setting_check *check);
