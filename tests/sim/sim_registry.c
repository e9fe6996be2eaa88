/* The registry and the way to it: the fake Consul, or the real catalog's table, behind delays and losses. */
#include "base/json.h"
#include "node/registry/consul_wire.h"
#include "sim/sim.h"
#include "state/catalog_entries.h"

static void add_strangers(struct sim *sim)
{
    static const char *const bodies[] = {
        "{\"ID\": \"by-hand\", \"Name\": \"web\", \"Meta\": {\"muster_node\": \"" SIM_NODE_ID "\"}}",
        "{\"ID\": \"_muster-web-of-another-node\", \"Name\": \"web\", \"Meta\": {\"muster_node\": "
        "\"" SIM_NODE_ID "0\"}}",
    };
    for (size_t i = 0; i < ARRAY_LEN(bodies); i++)
        fake_consul_request(&sim->consul, "PUT", "/v1/agent/service/register", bodies[i], NULL);
}

void sim_registry_open(struct sim *sim)
{
    sim->catalog = state_new((const struct table *const[]){&catalog_entries_table, NULL});
    add_strangers(sim);
}

void sim_registry_list(struct sim *sim, struct registration_list *out)
{
    catalog_entries_list(sim->catalog, SIM_NODE_ID, out);
    vec_each (entry, &sim->consul.entries)
        if (text_starts_with(entry->id, REGISTRATION_ID_PREFIX) && registration_fingerprint(entry))
            type_copy(&type_registration, vec_add(out), entry);
}

void sim_registry_allow_write(struct sim *sim, const char *id)
{
    ++*map_put(&sim->allowed_writes, id);
}

static struct sim_allocation *allocation_of(struct sim *sim, const struct registration *entry)
{
    for (size_t i = 0; i < SIM_ALLOCATIONS; i++) {
        const struct allocation *record = sim->allocations[i].record;
        if (record && text_equal(record->id, strmap_get(&entry->meta, REGISTRATION_ALLOCATION_KEY)))
            return &sim->allocations[i];
    }
    return NULL;
}

void sim_registry_allocation_ended(struct sim *sim, const char *allocation_id)
{
    AUTO(batch_clear) struct batch batch = batch_start(sim->catalog);
    catalog_entries_remove_allocation(&batch, allocation_id);
    batch_apply(&batch, sim->catalog);
}

/* ---- Messages ---- */

static void judge_step(struct sim *sim, const struct registry_step *step)
{
    if (step->action == REGISTRY_REGISTER) {
        sim->counts.writes++;
        sim_require(sim, --*map_put(&sim->allowed_writes, step->id) >= 0,
                    "quiet at rest: nothing calls for a write of %s", step->id);
    } else if (step->action == REGISTRY_REMOVE) {
        sim->counts.removals++;
        sim_require(sim, !sim_services_find(sim, step->id), "updates happen in place: %s is wanted",
                    step->id);
    } else if (step->action == REGISTRY_REPORT && !sim->uses_consul) {
        sim->counts.writes++;
    }
}

void sim_registry_send(struct sim *sim, const struct registry_step *step)
{
    judge_step(sim, step);
    AUTO(consul_request_clear) struct consul_request request = consul_request_for(step);
    sim_trace(sim, "%s %s %s", request.method, buf_text(&request.target), buf_text(&request.body));
    struct sim_message *message = NEW(struct sim_message);
    *message = (struct sim_message){.step = {step->action, step->subject, text_dup(step->id)},
                                    .method = text_dup(request.method),
                                    .target = buf_take(&request.target),
                                    .body = buf_take(&request.body)};
    if (!sim->uses_consul)
        type_copy(&type_registration, &message->step.registration, &step->registration);
    nanos delay = !sim->is_calm && sim_chance(sim, 10) ? 2 * SECOND : 10 * MILLISECOND;
    message->arrives_at = sim_soon(sim, delay);
    message->answered_at = message->arrives_at + sim_soon(sim, delay) - sim->now;

    /* The answer may be lost. Consul may even act on the request after we have given up. */
    if (!sim->is_calm && sim_chance(sim, 2)) {
        message->verdict = REGISTRY_UNREACHABLE;
        if (sim->uses_consul && sim_chance(sim, 50))
            message->arrives_at = message->answered_at + sim_soon(sim, 3 * SECOND) - sim->now;
    }
    vec_push(&sim->messages, message);
}

static void excuse(struct sim *sim, const struct sim_message *message)
{
    sim->troubled_at = sim->now;
    const char *id = message->step.id;
    vec_each (allowed, &sim->allowed_writes)
        allowed->value += id && text_starts_with(id, allowed->key);
}

void sim_registry_orphan_messages(struct sim *sim)
{
    vec_each (message, &sim->messages) {
        (*message)->is_orphaned = true;
        excuse(sim, *message);
    }
}

static void check_write_in_consul(struct sim *sim, const char *id, bool existed, size_t passed_before)
{
    const struct registration *entry = fake_consul_find(&sim->consul, id);
    size_t passing = 0;
    vec_each (check, &entry->checks) {
        passing += check->status == HEALTH_PASSING;
        sim_require(sim,
                    existed || check->status != HEALTH_PASSING || check->definition.kind == HEALTH_KIND_TTL,
                    "no traffic without evidence: %s starts out passing", check->id);
    }
    sim_require(sim, entry->checks.len > 0, "no traffic without evidence: %s came without its checks", id);
    sim_require(sim, passing >= passed_before, "updates happen in place: a check of %s lost its status", id);
}

static enum registry_verdict arrive_at_consul(struct sim *sim, struct sim_message *message)
{
    const struct registration *before = fake_consul_find(&sim->consul, text_or_empty(message->step.id));
    size_t passing = 0;
    if (before)
        vec_each (check, &before->checks)
            passing += check->status == HEALTH_PASSING;

    AUTO(buf_clear) struct buf reply = {0};
    AUTO(buf_clear) struct buf checks = {0};
    int status = fake_consul_request(&sim->consul, message->method, message->target, message->body, &reply);
    sim_require(sim, status != 400, "Consul cannot read %s", message->body);
    if (message->step.action == REGISTRY_REGISTER) {
        check_write_in_consul(sim, message->step.id, before != NULL, passing);
    } else if (message->step.action == REGISTRY_READ && status == 200) {
        json_decode(&type_registration, reply.data, reply.len, 0, vec_add(&message->found), NULL);
    } else if (message->step.action == REGISTRY_LIST) {
        fake_consul_request(&sim->consul, "GET", CONSUL_CHECKS_PATH, "", &checks);
        sim_require(sim, consul_read_listing(&reply, &checks, &message->found, NULL) == 0, "a bad list");
    }
    return consul_verdict(message->step.action, status, buf_text(&reply));
}

static enum registry_verdict arrive_at_catalog(struct sim *sim, struct sim_message *message)
{
    AUTO(batch_clear) struct batch batch = batch_start(sim->catalog);
    const struct sim_allocation *allocation = allocation_of(sim, &message->step.registration);
    if (message->is_orphaned)
        return REGISTRY_UNREACHABLE; /* Its session has ended. */
    if (message->step.action == REGISTRY_LIST)
        catalog_entries_list(sim->catalog, SIM_NODE_ID, &message->found);
    else if (message->step.action == REGISTRY_REMOVE)
        catalog_entries_remove(&batch, SIM_NODE_ID, message->step.id);
    else if (allocation)
        catalog_entries_put(&batch, allocation->record, &message->step.registration);
    batch_apply(&batch, sim->catalog);
    return REGISTRY_DONE;
}

static void arrive(struct sim *sim, struct sim_message *message)
{
    message->has_arrived = true;
    enum registry_verdict verdict;
    if (sim->now < sim->unreachable_until)
        verdict = REGISTRY_UNREACHABLE;
    else if (sim->now < sim->refusing_until && text_equal(message->method, "PUT"))
        verdict = REGISTRY_REFUSED;
    else
        verdict = sim->uses_consul ? arrive_at_consul(sim, message) : arrive_at_catalog(sim, message);
    message->verdict = MAX(message->verdict, verdict);
    if (message->is_orphaned)
        excuse(sim, message);
}

static void answer(struct sim *sim, struct sim_message *message)
{
    message->is_orphaned = true;
    if (message->verdict != REGISTRY_DONE)
        excuse(sim, message);
    struct registry_outcome outcome = {message->verdict, "a fault", message->found.items, &message->found};
    sim_trace(sim, "verdict %d for %s %s", (int)message->verdict, message->target,
              text_or_empty(message->step.id));
    reconciler_done(sim->reconciler, message->step.subject, &outcome, sim->now);
}

static void message_free(struct sim_message *message)
{
    free((char *)message->step.id);
    registration_clear(&message->step.registration);
    registration_list_clear(&message->found);
    free(message->method);
    free(message->target);
    free(message->body);
    free(message);
}

/* ---- What Consul does by itself, and what others do to it ---- */

static bool advance_probes(struct sim *sim, struct registration *entry, nanos *next)
{
    vec_each (check, &entry->checks) {
        if (check->definition.kind == HEALTH_KIND_TTL)
            continue;
        nanos interval = MAX(check->definition.interval, SECOND),
              *due = map_put(&sim->consul_probes, check->id);
        if (!*due || *due > sim->now + interval)
            *due = sim_soon(sim, interval);
        if (!sim_is_due(sim, *due, next))
            continue;
        *due = sim->now + interval;
        struct sim_allocation *allocation = allocation_of(sim, entry);
        check->status = allocation ? sim_probe(allocation, entry->name) : HEALTH_CRITICAL;
        text_set(&check->output, "probed");
        return true;
    }
    return false;
}

bool sim_registry_advance(struct sim *sim, nanos *next)
{
    for (size_t i = 0; i < sim->messages.len; i++) {
        struct sim_message *message = sim->messages.items[i];
        if (!message->has_arrived && sim_is_due(sim, message->arrives_at, next)) {
            arrive(sim, message);
        } else if (!message->is_orphaned && sim_is_due(sim, message->answered_at, next)) {
            answer(sim, message);
        } else if (message->has_arrived && message->is_orphaned) {
            message_free(message);
            vec_remove(&sim->messages, i);
        } else {
            continue;
        }
        return true;
    }
    vec_each (entry, &sim->consul.entries)
        if (advance_probes(sim, entry, next))
            return true;
    return false;
}

static void restart_consul(struct sim *sim, bool keeps_state)
{
    vec_each (entry, &sim->consul.entries)
        vec_each (check, &entry->checks) {
            check->status = HEALTH_CRITICAL;
            text_set(&check->output, NULL);
            *map_put(&sim->consul_probes, check->id) = 0;
        }
    if (keeps_state)
        return;
    registration_list_clear(&sim->consul.entries);
    add_strangers(sim);
    vec_each (allowed, &sim->allowed_writes)
        allowed->value++;
}

void sim_registry_tamper(struct sim *sim)
{
    struct registration *entry =
        &sim->consul.entries.items[random_below(&sim->random, sim->consul.entries.len)];
    if (!registration_fingerprint(entry))
        return;
    uint64_t dice = random_below(&sim->random, 6);
    sim_trace(sim, "tampering %d with %s", (int)dice, entry->id);
    vec_each (allowed, &sim->allowed_writes)
        allowed->value += text_starts_with(entry->id, allowed->key);
    if (dice == 0) {
        fake_consul_remove(&sim->consul, entry->id);
    } else if (dice == 1) {
        strlist_add(&entry->tags, "added");
    } else if (dice == 2) {
        entry->port++;
    } else if (dice == 3 && entry->checks.len) {
        type_clear(&type_health_check, &entry->checks.items[--entry->checks.len]);
    } else {
        restart_consul(sim, dice == 4);
    }
}

void sim_registry_clear(struct sim *sim)
{
    vec_each (message, &sim->messages)
        message_free(*message);
    vec_clear(&sim->messages);
    registration_list_clear(&sim->consul.entries);
    state_free(sim->catalog);
    map_clear(&sim->consul_probes);
    map_clear(&sim->allowed_writes);
}
