/* What nodes say to servers, on the rpc port.
 *
 * Every call is a POST with a JSON body (JSON_INTERNAL) and the two headers below. The version is in
 * the path. Errors are plain text: 403 for a wrong secret; 404 for a node that the servers do not know,
 * which must register again; 503 while they cannot serve. Every call may be repeated safely. */
#pragma once

#include "model/journal.h"
#include "model/node.h"

#define CLUSTER_NODE_HEADER "X-Muster-Node"
#define CLUSTER_SECRET_HEADER "X-Muster-Node-Secret"
/* In place of a node's ID, from a server that is no node. */
#define CLUSTER_SERVER_CALLER "server"
/* On replies, when there are several servers: their rpc addresses with commas between, and the leader's. */
#define CLUSTER_SERVERS_HEADER "X-Muster-Servers"
#define CLUSTER_LEADER_HEADER "X-Muster-Leader"

#define CLUSTER_PREFIX "/cluster/v1"
#define CLUSTER_REGISTER_PATH CLUSTER_PREFIX "/register"
#define CLUSTER_HEARTBEAT_PATH CLUSTER_PREFIX "/heartbeat"
#define CLUSTER_ALLOCATIONS_PATH CLUSTER_PREFIX "/allocations"
#define CLUSTER_STATUS_PATH CLUSTER_PREFIX "/status"
#define CLUSTER_SLOT_PATH CLUSTER_PREFIX "/slot"
/* Waits while `?leader=` leads, and is answered with 204. It is sent through another server, which passes it
 * to each new leader, and so it tells of a change that the old leader is in no state to announce. */
#define CLUSTER_SUCCESSION_PATH CLUSTER_PREFIX "/succession"
/* Waits, and is answered with 204, or upgraded: see api/cluster/tunnels.h. */
#define CLUSTER_TUNNEL_PATH CLUSTER_PREFIX "/tunnel"
#define CLUSTER_TUNNEL_PROTOCOL "muster-tunnel"

/* A call that waits is answered, with no news, after at most this long. */
#define CLUSTER_WAIT_MAX (5 * MINUTE)

/* Register: the body is a struct node, sent at each start and whenever it changes. The first
 * registration of an ID fixes its secret. The node is ready at once, so it registers only when it can
 * run work. Heartbeat: the body is ignored. Both are answered with this. */
struct cluster_session {
    nanos heartbeat_interval; /* Send the next heartbeat after this long. */
    char *registry; /* "consul" or "builtin": where services go that do not say `provider = "nomad"`. */
    char *region;
    bool is_ineligible; /* Only for the labels of its metrics. */
    bool has_acls;
};

struct job_indexes {
    VEC_OF(uint64_t);
};

/* Allocations: waits until something has changed for the node since `index`. */
struct cluster_poll {
    uint64_t index;                /* From the last reply. 0, as after a start, is answered at once. */
    struct job_indexes known_jobs; /* The versions that the node holds, which are not sent again. */
};

struct cluster_changes {
    uint64_t index; /* A long list comes in several replies: just poll again. */
    /* Changed by the servers since the poll's index. `job` is NULL: find it by `job_index`, among
     * `jobs` (by their JobModifyIndex) or those known. If it is in neither, the servers have lost it: use the
     * node's own copy. Never start one that is terminal; stop it if it runs; and if it has not ended but the
     * node never started it, report it complete. One that waits for another's end is held back until it may
     * start. Task states are left out. */
    VEC(struct allocation *) allocations;
    VEC(struct job *) jobs;
    /* If set, `ids` names all that the servers have for this node, and any other is to be stopped and
     * destroyed. It is set for index 0, and after allocations have been collected. */
    bool has_ids;
    struct strlist ids;
};

/* The whole of what a node has to say about one allocation. Once it has ended, later ones are ignored. */
struct allocation_report {
    char *id;
    enum client_status client_status;
    char *client_description;
    struct task_states task_states;
    struct network_status *network_status;
    /* Wanted for each allocation that has a `deployment_id`, and anew when that changes. Only the
     * first verdict counts, and only if `deployment_id` is still the allocation's. */
    char *deployment_id;
    enum health_verdict verdict;
    char *verdict_reason;
    bool was_given_up; /* The node stopped it, under stop_after_client_disconnect. */
    /* The reasons that no server has acknowledged yet. These count after the end too. */
    struct journals journals;
};

enum {
    CLUSTER_REPORTS_MAX = 256
};

/* Status: answered with {} once durable. Send one at a time. One that the node gave up on may still arrive
 * after a later one: it is then refused with 409. */
struct cluster_status {
    VEC(struct allocation_report) reports;
    uint64_t boot; /* A hash of the node's boot ID. */
    nanos sent_at; /* On the monotonic clock of that boot. With 0, the call is taken whenever it comes. */
};

/* Slot: permission for a planned restart, within the group's `update.max_parallel`. Asking waits for
 * a while; ask again until it is granted. Release it once the allocation is healthy again, or it lapses
 * after the group's healthy deadline. */
struct cluster_slot_request {
    char *allocation_id;
    bool release;
};

struct cluster_slot_reply {
    bool granted;
};

extern const struct type type_cluster_session, type_cluster_poll, type_cluster_changes,
    type_allocation_report, type_cluster_status, type_cluster_slot_request, type_cluster_slot_reply;
