/* A node: a machine that runs allocations, as the servers know it.
 * The API derives Nomad's older Resources, Reserved and Networks from what is here. */
#pragma once

#include "model/allocation.h"

enum node_status {
    NODE_INITIALIZING,
    NODE_READY,
    NODE_DOWN,
    NODE_DISCONNECTED
};

enum node_eligibility {
    NODE_ELIGIBLE,
    NODE_INELIGIBLE
};

struct node_address {
    char *family;         /* "ipv4" or "ipv6" */
    char *alias;          /* The host network's name, or "default". */
    char *address;        /* Bare. Ports go on the first address of their alias. */
    char *reserved_ports; /* "22,8000-8100" */
};

/* One for each device with mode "host", and one without addresses for each other mode that works. */
struct node_network {
    char *mode, *device, *mac_address;
    int64_t speed;
    VEC(struct node_address) addresses;
};

/* Nomad's JSON wraps these numbers in objects. */
struct megabytes {
    int64_t mb;
};

struct node_resources {
    struct node_cpu {
        int64_t shares; /* MHz, of all cores together. */
        int64_t total_cores;
        struct core_ids reservable_cores;
    } cpu;
    struct megabytes memory, disk;
    VEC(struct node_network) networks;
    int64_t min_dynamic_port, max_dynamic_port;
};

/* What the scheduler leaves alone. */
struct node_reserved {
    struct allocated_cpu cpu;
    struct megabytes memory, disk;
    struct node_reserved_networks {
        char *host_ports; /* "22,8000-8100" */
    } networks;
};

struct node_driver {
    bool detected, healthy;
    char *health_description;
    struct strmap attributes;
    nanos update_time;
};

struct node_host_volume {
    char *name, *path;
    bool read_only;
};

struct node_host_network {
    char *name, *cidr, *interface, *reserved_ports;
};

struct node_event {
    char *message, *subsystem;
    struct strmap details;
    nanos timestamp;
    uint64_t create_index;
};

/* What an operator asks of a drain. */
struct drain_spec {
    nanos deadline; /* After this long, whatever is left is stopped. 0 for never, and below 0 for at once. */
    bool ignore_system_jobs;
};

enum drain_stage {
    DRAIN_BEGUN,  /* The jobs that it concerns are yet to be evaluated. */
    DRAIN_MOVING, /* They move at the pace of their `migrate` blocks. */
    DRAIN_FORCED, /* The deadline has passed. */
};

struct node_drain {
    struct drain_spec spec;
    nanos started_at;
    nanos force_deadline; /* Wall-clock, or 0. */
    enum drain_stage stage;
};

enum drain_status {
    DRAIN_STATUS_DRAINING,
    DRAIN_STATUS_COMPLETE,
    DRAIN_STATUS_CANCELED
};

struct drain_history {
    nanos started_at, updated_at;
    enum drain_status status;
    char *accessor_id;
    struct strmap meta;
};

struct node {
    struct record record;

    /* The node gives these when it registers. */
    char *id, *name, *datacenter, *node_class, *node_pool;
    char *http_address;
    bool tls_enabled;
    struct strmap attributes, meta;
    struct node_resources resources;
    struct node_reserved reserved;
    MAP(struct node_driver) drivers;
    MAP(struct node_host_volume) host_volumes;
    MAP(struct node_host_network) host_networks;

    /* The servers keep these. */
    char *secret_hash;
    bool must_register; /* It comes from a snapshot, so what the node was last told no longer holds. */
    enum node_status status;
    char *status_description;
    int64_t status_updated_at; /* Seconds since 1970. */
    enum node_eligibility eligibility;
    VEC(struct node_event) events; /* The latest few, oldest first. */
    struct node_drain *drain;
    struct drain_history *last_drain;
    nanos next_loss_at; /* When the first of its unknown allocations is given up; 0 if it has none. */
    bool is_purged;     /* It is deleted as soon as its allocations are marked lost. */
};

extern const struct type type_node, type_node_status, type_node_eligibility, type_node_event, type_drain_spec,
    type_node_drain, type_drain_history;

enum {
    PORT_MAX = 65535,
    DEFAULT_MIN_DYNAMIC_PORT = 20000,
    DEFAULT_MAX_DYNAMIC_PORT = 32000
};

double node_mhz_per_core(const struct node *node);

/* Whether new allocations may go there. */
bool node_takes_work(const struct node *node);

/* Whether the servers have unfinished business with it, and the next time at which that moves on by itself.
 */
bool node_needs_tending(const struct node *node);
nanos node_next_due(const struct node *node);

void node_add_event(struct node *node, const char *subsystem, const char *message, nanos now, uint64_t index);

/* The value of "node.unique.name", "attr.kernel.name", "meta.rack" and the like, or NULL. */
const char *node_property(const struct node *node, const char *name);

struct port_range {
    int64_t first, last;
};

struct port_ranges {
    VEC_OF(struct port_range);
};

/* Adds the ranges of "22,8000-8100". False when the text is not of that form. */
bool port_ranges_parse(const char *text, struct port_ranges *out);
