/* A server and its nodes in one process, on one seed.
 *
 * Everything from the node's runtime to the server's store is the product's own code. Only its edges are
 * replaced, by linking the functions of this folder in front of the archive: clocks, the loop, entropy, the
 * HTTP transport, the database file, drivers, probes and directories. The judges (judge.h) stand at those
 * edges, and know nothing of what an agent thinks. */
#pragma once

#include "base/random.h"
#include "model/consul_config.h"
#include "net/loop.h"
#include "node/node_config.h"
#include "server/server.h"
#include "sim/fake_consul.h"

enum {
    NODES_MAX = 3,
    HOSTS_MAX = NODES_MAX + 2
};

/* Every time here is the world's, which no host's clock shows. 0 is "not yet". */
struct host {
    const char *name;
    const char *address;
    struct uuid id, boot_id;
    nanos booted_at, wall_offset;
    struct list deferred;

    bool is_up;
    bool is_dying; /* Its agent is being taken apart, and nothing that it does leaves the host. */
    nanos up_since, down_since, paused_until, cut_off_until;
    nanos thawed_at; /* The end of its latest pause, whatever came of the agent since. */
    struct timer revival;
    nanos wrote_at;       /* To its disk or a registry. */
    nanos troubled_until; /* What it has told a registry may not be what that holds. */
    struct disk *disk;

    struct node_runtime *runtime;
    struct server_link *servers;
    struct http_client *consul_client;
    struct consul_agent *consul;
};

/* What a seed fixes about its cluster and its job. */
struct setting {
    size_t nodes;
    bool uses_consul, shares_consul;
    bool has_twin;    /* A second main task, "web-proxy", whose service is also named "web". */
    bool has_sidecar; /* A Connect sidecar, with no tags of its own. */
    bool has_hooks;   /* A prestart and a poststop task. */
    bool names_task;  /* The group's service names "web". */
    bool has_canary;
    nanos group_delay, task_delay, kill_timeout, grace, min_healthy_time;
    int limit;
    nanos max_disconnect, stop_after_disconnect;
};

/* What edits change. */
struct edition {
    int count, tag, release, interval_seconds;
    bool is_broken, has_script;
};

struct world {
    uint64_t seed;
    struct random random;
    bool is_traced;
    nanos now;
    uint64_t turns;

    struct host hosts[HOSTS_MAX];
    struct host *current; /* Whose code is running. */
    struct setting setting;
    struct edition edition;
    unsigned loss_percent; /* Of messages. */
    nanos faults_end;      /* Of all that were made so far, late messages included. */

    struct store *store; /* The server's parts, while it is up. */
    struct server *server;
    struct http_server *rpc;
};

extern struct world world;

/* Stands for all that is no agent: processes, Consul, the wire and the operator. */
#define OUTSIDE (&world.hosts[0])
#define SERVER (&world.hosts[1])
#define nodes_each(node) \
    for (struct host *node = world.hosts + 2; node < world.hosts + 2 + world.setting.nodes; node++)

/* Runs the rest of the scope as that host. */
#define ON_HOST(which) AUTO(host_leave) UNUSED struct host *former_host = host_enter(which)

/* ---- loop.c ---- */

struct host *host_enter(struct host *host);
void host_leave(struct host **former);
/* The readings of that host's clocks at a time of the world. */
nanos host_monotonic(const struct host *host, nanos time);
nanos host_wall(const struct host *host, nanos time);
/* Sets a timer that fires as that host. */
void host_after(struct host *host, struct timer *timer, nanos delay, void (*fire)(struct timer *));
/* Its timers and deferred calls. */
size_t host_pending(const struct host *host);

/* Runs for that long, or for that many turns of the loop if they are over sooner. */
void world_run(nanos duration, uint64_t turns);
void world_pass(nanos duration);
void loop_clear(void);

uint64_t below(uint64_t bound);
bool chance(unsigned percent);
/* Above 0, and at most `most`. */
nanos up_to(nanos most);

#define trace(...) (world.is_traced ? trace_line(__VA_ARGS__) : (void)0)
void trace_line(const char *format, ...) PRINTF(1, 2);

/* ---- disk.c ---- */

struct disk *disk_new(struct host *host);
void disk_free(struct disk *disk);
/* The write under way is made or not, and nothing after it. */
void disk_cut_power(struct disk *disk);
/* Lets a dying agent's store think that its write is done. */
void disk_humour(struct disk *disk);
void disk_fail_until(struct disk *disk, nanos time);
/* Cuts a record short. False if there is none with that key. */
bool disk_damage(struct disk *disk, const char *key);
/* The first key that is not `spared`, or NULL. */
const char *disk_any_key(const struct disk *disk, const char *spared);

/* ---- network.c ---- */

#define CONSUL_ADDRESS "consul.invalid:8500"
#define SERVER_ADDRESS "server.invalid:4647"

/* Breaks that host's connections, with all that is on its way in them. */
void network_reset(const struct host *host);
void network_clear(void);

/* ---- consul_agent.c ---- */

struct consul_agent {
    struct fake_consul fake;
    nanos down_until;
    const char *refused_task; /* It refuses to register that task's services. */
    struct list probes;
    struct buf lists[2]; /* Its two listings, kept until something changes. */
};

struct consul_agent *consul_agent_new(void);
void consul_agent_free(struct consul_agent *consul);
int consul_agent_serve(struct consul_agent *consul, struct host *caller, const char *method,
                       const char *target, const char *body, struct buf *reply);
void consul_agent_restart(struct consul_agent *consul, nanos downtime, bool keeps_entries);
/* Someone edits or removes one of muster's entries. */
void consul_agent_tamper(struct consul_agent *consul);

/* ---- agents.c ---- */

void agents_open(void);
void agents_close(void);
/* As kill -9. The agent is started again after `downtime`. */
void agent_crash(struct host *host, nanos downtime);
/* That host's dealings with a registry go wrong until then; for the server, everyone's. */
void host_trouble(struct host *host, nanos until);
/* Whether they may have been wrong at any time since. */
bool host_was_troubled(const struct host *host, nanos since);

/* ---- operator.c ---- */

void operator_submit(void);
void operator_edit(void);
/* Stops, restarts, drains, promotes or collects something. */
void operator_meddle(void);
/* Does what a person must for the job to run well: lifts drains, promotes, and replaces a bad release. */
void operator_mend(void);
void operator_purge(void);
void operator_collect(void);

/* ---- story.c ---- */

/* Plays one seed. It ends the process at the first broken invariant. */
void story_play(uint64_t seed, bool is_traced);
