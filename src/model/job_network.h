/* The networks, ports and other resources that a job asks for. */
#pragma once

#include "model/job_placement.h"

struct port {
    char *label;
    int64_t value;      /* `static`; 0 for a dynamic port. */
    int64_t to;         /* 0: not mapped. -1: mapped to the same number as on the host. */
    char *host_network; /* "default" in a canonical job, unless it names another. */
};
struct ports {
    VEC_OF(struct port);
};

struct dns_config {
    struct strlist servers, searches, options;
};

struct cni_config {
    struct strmap args;
};

struct network {
    uint64_t unset;
    char *mode; /* As written: read it with network_mode_of. */
    char *device, *cidr, *ip;
    struct dns_config *dns; /* May be NULL. */
    struct ports reserved_ports, dynamic_ports;
    char *hostname;
    int64_t mbits;
    struct cni_config *cni; /* May be NULL. */
};
struct networks {
    VEC_OF(struct network);
};

enum network_mode {
    NETWORK_HOST, /* Also when no mode is given. */
    NETWORK_BRIDGE,
    NETWORK_NONE,
    NETWORK_CNI,     /* "cni/<name>" */
    NETWORK_UNKNOWN, /* Never in a valid job. */
};

enum network_mode network_mode_of(const char *mode);
/* NULL when no network has it. */
const struct port *networks_find_port(const struct networks *networks, const char *label);

struct device_request {
    uint64_t unset;
    char *name;
    int64_t count;
    struct constraints constraints;
    struct affinities affinities;
};

struct resources {
    uint64_t unset;
    int64_t cpu; /* MHz; 0 when `cores` is given. */
    int64_t cores;
    int64_t memory_mb;
    int64_t memory_max_mb;
    int64_t disk_mb;
    struct networks networks; /* The old place for ports: at most one. */
    VEC(struct device_request) devices;
    int64_t iops;
};

struct log_config {
    uint64_t unset;
    int64_t max_files;
    int64_t max_file_size_mb;
    bool enabled; /* An old spelling, without effect: read `disabled`. */
    bool disabled;
};

extern const struct type type_port, type_dns_config, type_network, type_resources, type_log_config;
