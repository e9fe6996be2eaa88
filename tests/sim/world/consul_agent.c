/* The fake Consul as a running agent: it probes, restarts and is tampered with. */
#include "node/registry/consul_wire.h"
#include "sim/world/judge.h"

#include <string.h>

struct consul_probe {
    struct link link;
    struct consul_agent *consul;
    char *entry_id, *check_id;
    struct timer timer;
};

static void forget_lists(struct consul_agent *consul)
{
    for (size_t i = 0; i < ARRAY_LEN(consul->lists); i++)
        buf_clear(&consul->lists[i]);
}

/* Entries that a careless node would take for its own. */
static void add_strangers(struct consul_agent *consul)
{
    const char *node_id = world.hosts[2].id.text;
    AUTO(free_text)
    char *by_hand =
        text_format("{\"ID\":\"by-hand\",\"Name\":\"web\",\"Meta\":{\"muster_node\":\"%s\"}}", node_id);
    AUTO(free_text)
    char *look_alike = text_format(
        "{\"ID\":\"_muster-web-0\",\"Name\":\"web\",\"Meta\":{\"muster_node\":\"%s0\"}}", node_id);
    fake_consul_request(&consul->fake, "PUT", "/v1/agent/service/register", chance(50) ? by_hand : look_alike,
                        NULL);
}

/* ---- Probes ---- */

static void probe_free(struct consul_probe *probe)
{
    link_remove(&probe->link);
    timer_stop(&probe->timer);
    free(probe->entry_id);
    free(probe->check_id);
    free(probe);
}

static void on_probe_due(struct timer *timer)
{
    struct consul_probe *probe = CONTAINER_OF(timer, struct consul_probe, timer);
    struct registration *entry = fake_consul_find(&probe->consul->fake, probe->entry_id);
    struct health_check *check = entry ? registration_find_check(entry, probe->check_id) : NULL;
    if (!check) {
        probe_free(probe);
        return;
    }
    timer_set_after(timer, MAX(check->definition.interval, SECOND), on_probe_due);
    const struct registration *aliased =
        fake_consul_find(&probe->consul->fake, check->definition.alias_service_id);
    bool passes = check->definition.kind == HEALTH_KIND_ALIAS
                      ? aliased && registration_status(aliased) == HEALTH_PASSING
                      : probe_passes(entry_instance(entry)->host, check->definition.host);
    enum health_status status = passes ? HEALTH_PASSING : HEALTH_CRITICAL;
    if (status == check->status && check->output)
        return;
    trace("Consul finds %s %s", check->id, passes ? "passing" : "critical");
    check->status = status;
    text_set(&check->output, "probed");
    buf_clear(&probe->consul->lists[1]);
    judge_note_entry(entry, true);
}

/* As in Consul, each write starts an entry's checks anew, at a random point of their intervals. */
static void start_probes(struct consul_agent *consul, const struct registration *entry)
{
    list_each (probe, &consul->probes, struct consul_probe, link)
        if (text_equal(probe->entry_id, entry->id))
            probe_free(probe);
    vec_each (check, &entry->checks) {
        if (check->definition.kind == HEALTH_KIND_TTL)
            continue;
        struct consul_probe *probe = NEW(struct consul_probe);
        *probe = (struct consul_probe){
            .consul = consul, .entry_id = text_dup(entry->id), .check_id = text_dup(check->id)};
        list_append(&consul->probes, &probe->link);
        nanos downtime = MAX(consul->down_until - world.now, 0);
        host_after(OUTSIDE, &probe->timer, downtime + up_to(MAX(check->definition.interval, SECOND)),
                   on_probe_due);
    }
}

/* ---- Requests ---- */

static int serve_write(struct consul_agent *consul, struct host *caller, const char *target, const char *body,
                       struct buf *reply)
{
    bool registers = text_ends_with(target, "/register");
    AUTO(free_text)
    char *mark = text_format("\"" DECLARER_KEY "\":\"%s\"", text_or_empty(consul->refused_task));
    if (registers && strstr(body, mark)) {
        buf_add_text(reply, "Permission denied");
        return 403;
    }
    struct fake_consul before = {0};
    type_copy(&type_registration_list, &before.entries, &consul->fake.entries);
    int status = fake_consul_request(&consul->fake, "PUT", target, body, reply);
    forget_lists(consul);

    vec_each (entry, &before.entries)
        if (!fake_consul_find(&consul->fake, entry->id))
            judge_write(caller, entry, NULL);
    vec_each (entry, &consul->fake.entries) {
        const struct registration *former = fake_consul_find(&before, entry->id);
        bool is_named = registers && entry_instance(entry) && strstr(body, entry->id);
        if (is_named)
            start_probes(consul, entry);
        if ((is_named && !entry->kind) || !former || !type_equal(&type_registration, former, entry))
            judge_write(caller, former, entry);
    }
    registration_list_clear(&before.entries);
    return status;
}

int consul_agent_serve(struct consul_agent *consul, struct host *caller, const char *method,
                       const char *target, const char *body, struct buf *reply)
{
    if (text_equal(method, "PUT"))
        return serve_write(consul, caller, target, body, reply);
    if (text_equal(target, "/v1/agent/self")) {
        buf_add_text(reply, "{\"Config\":{\"Version\":\"1.7.3\"},\"DebugConfig\":{\"ConnectEnabled\":true}}");
        return 200;
    }
    bool lists_checks = text_equal(target, CONSUL_CHECKS_PATH);
    if (!lists_checks && !text_equal(target, CONSUL_SERVICES_PATH))
        return fake_consul_request(&consul->fake, method, target, body, reply);
    struct buf *list = &consul->lists[lists_checks];
    if (!list->len)
        fake_consul_request(&consul->fake, method, target, body, list);
    buf_add(reply, list->data, list->len);
    return 200;
}

/* ---- Faults ---- */

static void trouble_users(const struct consul_agent *consul, nanos until)
{
    nodes_each(node) if (node->consul == consul) host_trouble(node, until);
}

void consul_agent_restart(struct consul_agent *consul, nanos downtime, bool keeps_entries)
{
    trace("Consul is away for %s, and %s its entries", duration_text(downtime).text,
          keeps_entries ? "keeps" : "loses");
    consul->down_until = MAX(consul->down_until, world.now + downtime);
    trouble_users(consul, consul->down_until);
    forget_lists(consul);
    vec_each (entry, &consul->fake.entries) {
        vec_each (check, &entry->checks) {
            check->status = HEALTH_CRITICAL;
            text_set(&check->output, NULL);
        }
        start_probes(consul, entry);
        judge_note_entry(entry, keeps_entries);
    }
    if (keeps_entries)
        return;
    registration_list_clear(&consul->fake.entries);
    add_strangers(consul);
}

void consul_agent_tamper(struct consul_agent *consul)
{
    struct registration *entry = &consul->fake.entries.items[below(consul->fake.entries.len)];
    if (!entry_instance(entry))
        return;
    uint64_t way = below(4);
    trace("someone tampers with %s, in way %d", entry->id, (int)way);
    trouble_users(consul, world.now);
    forget_lists(consul);
    if (way == 0)
        strlist_add(&entry->tags, "added");
    else if (way == 1)
        entry->port++;
    else if (way == 2 && entry->checks.len)
        type_clear(&type_health_check, &entry->checks.items[--entry->checks.len]);
    judge_note_entry(entry, way != 3);
    if (way == 3)
        fake_consul_remove(&consul->fake, entry->id);
}

struct consul_agent *consul_agent_new(void)
{
    struct consul_agent *consul = NEW(struct consul_agent);
    add_strangers(consul);
    return consul;
}

void consul_agent_free(struct consul_agent *consul)
{
    list_each (probe, &consul->probes, struct consul_probe, link)
        probe_free(probe);
    forget_lists(consul);
    registration_list_clear(&consul->fake.entries);
    free(consul);
}
