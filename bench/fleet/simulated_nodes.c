/* simulated-nodes ADDRESS COUNT: that many nodes of the server at an rpc address, which run nothing.
 *
 * Each has the session of a real node, with its own connections: it registers, sends heartbeats and waits
 * for allocations. It reports each as running and healthy at once, with the events that a real start leaves,
 * and registers its group's services. It reports the end of one that is told to stop. */
#include "base/entropy.h"
#include "base/log.h"
#include "model/job.h"
#include "model/registration_mark.h"
#include "model/registration_sync.h"
#include "net/loop.h"
#include "node/fingerprint.h"
#include "node/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

enum {
    NODE_MHZ = 25000,
    NODE_MEGABYTES = 64000,
    /* More at once would overflow the server's queue of connections. */
    JOINING_MAX = 64,
};

/* What is kept of a version of a job. Holding `job` keeps the servers from sending it again, as on a real
 * node, but it is emptied: a million copies would not fit here. */
struct version {
    const struct job *job;
    struct strlist services;
};

struct sent_report {
    struct allocation_report report;
    struct report_slot slot;
};

struct simulated_node {
    struct node *self;
    struct server_link *servers;
    struct session *session;
    bool has_joined;
    VEC(struct version) versions;
    VEC(struct sent_report *) reports;
    struct registration_sync unsent;
    bool is_syncing;
};

static struct {
    struct strlist servers;
    struct node *model;
    int64_t started, wanted;
} fleet;

static void add_event(struct task_state *state, const char *type, const char *message, bool as_detail)
{
    struct task_event *event = task_state_add_event(state, type, clock_wall(), message);
    if (as_detail)
        strmap_set(&event->details, "message", message);
}

static void describe_task(struct task_state *state, bool has_ended)
{
    *state = (struct task_state){.state = has_ended ? TASK_DEAD : TASK_RUNNING, .started_at = clock_wall()};
    add_event(state, "Received", "Task received by client", false);
    add_event(state, "Task Setup", "Building Task Directory", true);
    add_event(state, "Started", "Task started by client", false);
    if (!has_ended)
        return;
    add_event(state, "Killed", "Task successfully killed", false);
    state->finished_at = clock_wall();
}

static void drop_delivered_reports(struct simulated_node *node)
{
    size_t kept = 0;
    vec_each (item, &node->reports) {
        struct sent_report *sent = *item;
        if (link_is_listed(&sent->slot.waiting) || link_is_listed(&sent->slot.sending))
            node->reports.items[kept++] = sent;
        else
            type_free(&type_allocation_report, sent);
    }
    node->reports.len = kept;
}

static void report(struct simulated_node *node, const struct allocation *allocation)
{
    bool has_ended = allocation_is_terminal(allocation);
    struct sent_report *sent = NEW(struct sent_report);
    sent->report = (struct allocation_report){
        .id = text_dup(allocation->id),
        .client_status = has_ended ? CLIENT_COMPLETE : CLIENT_RUNNING,
        .client_description = text_dup(has_ended ? "All tasks have completed" : "Tasks are running"),
        .deployment_id = text_dup(allocation->deployment_id),
        .verdict = VERDICT_HEALTHY,
    };
    vec_each (task, &allocation->resources.tasks)
        describe_task(map_put(&sent->report.task_states, task->key), has_ended);
    sent->slot.report = &sent->report;
    vec_push(&node->reports, sent);
    session_report(node->session, &sent->slot, true);
}

static void sync_services(struct simulated_node *node);

static void on_synced(void *context, void *answer, const struct error *err)
{
    struct simulated_node *node = context;
    if (err) {
        log_error("fleet", "cannot register services: %s", err->message);
        exit(1);
    }
    struct registration_sync_reply *reply = answer;
    if (!node->unsent.session)
        node->unsent.session = TAKE(reply->session);
    node->is_syncing = false;
    sync_services(node);
}

static void sync_services(struct simulated_node *node)
{
    if (node->is_syncing || node->unsent.entries.len == 0)
        return;
    node->is_syncing = true;
    node->unsent.sequence += node->unsent.session != NULL;
    static const struct registration_sync asks_for_session;
    server_link_call(node->servers,
                     &(struct server_request){CLUSTER_SERVICES_PATH, &type_registration_sync,
                                              node->unsent.session ? &node->unsent : &asks_for_session,
                                              &type_registration_sync_reply, MINUTE, on_synced, node});
    if (node->unsent.session)
        registration_list_clear(&node->unsent.entries);
}

static void add_service(struct simulated_node *node, const struct allocation *allocation, const char *name)
{
    const struct allocated_port *port = allocation_port(allocation, "http");
    struct registration *entry = vec_add(&node->unsent.entries);
    *entry = (struct registration){.id = registration_id(allocation->id, NULL, name, "http", 0),
                                   .name = text_dup(name),
                                   .address = text_dup(port ? port->host_ip : NULL),
                                   .port = port ? port->value : 0};
    *vec_add(&entry->checks) = (struct health_check){
        .id = registration_check_id(entry->id, HEALTH_KIND_TCP, "alive", 0),
        .name = text_dup("alive"),
        .definition = {.kind = HEALTH_KIND_TCP, .interval = 10 * SECOND, .port = entry->port},
        .status = HEALTH_PASSING,
    };
    registration_mark(entry, node->self->id, allocation->id);
}

static const struct version *version_of(struct simulated_node *node, const struct job *job)
{
    for (size_t at = node->versions.len; at-- > 0;)
        if (node->versions.items[at].job == job)
            return &node->versions.items[at];
    struct version *version = vec_add(&node->versions);
    version->job = record_ref(job);
    vec_each (group, &job->groups)
        vec_each (service, &group->services)
            strlist_add(&version->services, service->name);

    struct job *emptied = (struct job *)job;
    uint64_t index = job->job_modify_index;
    type_clear(&type_job, emptied);
    emptied->job_modify_index = index;
    return version;
}

static void on_changed(void *context, const struct cluster_changes *changes)
{
    struct simulated_node *node = context;
    drop_delivered_reports(node);
    vec_each (item, &changes->allocations) {
        const struct allocation *allocation = *item;
        if (allocation_has_ended(allocation))
            continue;
        report(node, allocation);
        if (!allocation_is_terminal(allocation))
            vec_each (name, &version_of(node, allocation->job)->services)
                add_service(node, allocation, *name);
    }
    sync_services(node);
}

static void start_next_node(void);

static void on_joined(void *context, UNUSED const struct cluster_session *terms)
{
    struct simulated_node *node = context;
    if (!node->has_joined)
        start_next_node();
    node->has_joined = true;
}

static void on_heard(UNUSED void *context, UNUSED nanos until)
{
}

static void start_next_node(void)
{
    static const struct session_hooks hooks = {on_joined, on_changed, on_heard};
    if (fleet.started == fleet.wanted)
        return;
    struct simulated_node *node = NEW(struct simulated_node);
    node->self = record_edit(fleet.model);
    node->self->id = text_dup(entropy_uuid().text);
    text_replace(&node->self->name, text_format("node-%" PRId64, ++fleet.started));
    node->servers = server_link_new(&fleet.servers, NULL);
    server_link_set_identity(node->servers, node->self->id, entropy_uuid().text);
    node->session = session_new(node->servers, node->self, &hooks, node);
}

/* This machine's attributes, with the resources of a larger one. */
static int describe_model(struct error *err)
{
    struct node_config config = {.cpu_total_compute = NODE_MHZ,
                                 .memory_total_mb = NODE_MEGABYTES,
                                 .disk_free_mb = 1000000,
                                 .network_interface = (char *)"lo"};
    fleet.model = record_new(&type_node);
    fleet.model->datacenter = text_dup("dc1");
    *map_put(&fleet.model->drivers, "raw_exec") = (struct node_driver){.detected = true, .healthy = true};
    return fingerprint_machine(fleet.model, &config, "/", err);
}

int main(int argc, char **argv)
{
    if (argc != 3 || !text_to_int(argv[2], &fleet.wanted) || fleet.wanted < 1) {
        fputs("usage: simulated-nodes ADDRESS COUNT\n", stderr);
        return 2;
    }
    struct error err;
    if (describe_model(&err) < 0) {
        log_error("fleet", "%s", err.message);
        return 1;
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    strlist_add(&fleet.servers, argv[1]);
    loop_init();
    for (int i = 0; i < JOINING_MAX; i++)
        start_next_node();
    loop_run();
    return 0;
}
