/* Judges each write to Consul and to the built-in catalog, by the entry before and after it. */
#include "model/registration_mark.h"
#include "sim/world/judge.h"

#include <inttypes.h>

/* For news of a process to reach the registry, and news of Consul's results to reach the node. */
#define IN_FLIGHT (200 * MILLISECOND)
#define LISTING_LAG (3 * SECOND)

enum declaration entry_declaration(const struct registration *entry)
{
    if (!text_is_empty(entry->kind))
        return DECLARED_AS_SIDECAR;
    return text_equal(strmap_get(&entry->meta, DECLARER_KEY), "group") ? DECLARED_BY_GROUP : DECLARED_BY_TWIN;
}

struct instance *entry_instance(const struct registration *entry)
{
    return instance_find(strmap_get(&entry->meta, REGISTRATION_ALLOCATION_KEY));
}

void judge_note_entry(const struct registration *entry, bool is_present)
{
    struct instance *instance = entry_instance(entry);
    if (!instance)
        return;
    struct listed *listed = &instance->entries[entry_declaration(entry)];
    listed->is_present = is_present;
    if (!is_present || registration_status(entry) != HEALTH_PASSING)
        listed->passing_since = 0;
    else if (!listed->passing_since)
        listed->passing_since = world.now;
}

/* Whether a removal was right shows later: a stop must follow, and not the entry's return. */
static void judge_removal(const struct host *writer, struct instance *instance,
                          const struct registration *entry)
{
    if (writer != SERVER)
        require(ONLY_OWN_REMOVED, instance && instance->host == writer, "%s removed %s", writer->name,
                entry->id);
    enum declaration declaration = entry_declaration(entry);
    struct process *process = instance_process(instance, role_of_declaration(declaration));
    if (declaration == DECLARED_AS_SIDECAR || !process_is_alive(process) || !process->told_at ||
        world.now < process->told_at + IN_FLIGHT || host_was_troubled(instance->host, world.now))
        return;
    process->withdrawn_at = world.now;
    process->withdrawal_blames = instance_blame(instance, SIBLING_KEEPS_ENTRY);
}

static void judge_identity(struct instance *instance, const struct registration *before,
                           const struct registration *after)
{
    enum declaration declaration = entry_declaration(after);
    if (before)
        require(IDS_ARE_DISTINCT,
                entry_instance(before) == instance && entry_declaration(before) == declaration,
                "two declarations share %s", after->id);
    struct listed *listed = &instance->entries[declaration];
    if (listed->id && !text_equal(listed->id, after->id))
        violate(instance->edited_at ? EDIT_KEEPS_ALL : IDS_ARE_DISTINCT, "%s has become %s", listed->id,
                after->id);
    text_set(&listed->id, after->id);
}

static void judge_arrival(struct instance *instance, const struct registration *entry)
{
    enum role role = role_of_declaration(entry_declaration(entry));
    require(CHECKS_COME_WITH_ENTRY, entry->checks.len > 0, "%s came without its checks", entry->id);
    require(ONE_ADDRESS,
            text_equal(entry->address, instance->host->address) &&
                entry->port == instance_port(instance, role),
            "%s is at %s and port %" PRId64, entry->id, entry->address, entry->port);

    struct process *process = instance_process(instance, role);
    if (!process_is_alive(process) || !process->withdrawn_at || process->signalled_at)
        return;
    /* The group's service may return with the other main task, while this one is still on its way down. */
    bool is_shared = role == ROLE_WEB && world.setting.has_twin && !world.setting.names_task;
    bool is_leaving = process->sick_at || instance->restarted_at >= process->started_at;
    if (!(is_shared && is_leaving) && !host_was_troubled(instance->host, process->withdrawn_at))
        violate(process->withdrawal_blames, "%s was gone for %s while its task ran", entry->id,
                duration_text(world.now - process->withdrawn_at).text);
    process->withdrawn_at = 0;
}

static void judge_evidence(const struct instance *instance, const struct registration *entry, bool is_new)
{
    enum role role = role_of_declaration(entry_declaration(entry));
    /* A new entry owes nothing to earlier runs, unless it has been long on its way. */
    bool takes_any_run = !is_new || host_was_troubled(instance->host, world.now);
    bool has_passed = false;
    vec_each (process, &instance->processes)
        has_passed |=
            (*process)->role == role && (*process)->passed_at &&
            (takes_any_run || !(*process)->ended_at || world.now < (*process)->ended_at + IN_FLIGHT);
    require(PASSING_HAS_EVIDENCE, has_passed, "%s is passing, and no probe of it has passed", entry->id);
}

static void judge_rewrite(const struct host *writer, const struct instance *instance,
                          const struct registration *before, const struct registration *after)
{
    enum declaration declaration = entry_declaration(after);
    if (host_was_troubled(instance->host, world.now) || world.now < instance->stirred_at + IN_FLIGHT)
        return;
    const struct process *process = instance_process(instance, role_of_declaration(declaration));
    if (writer != SERVER && process_is_alive(process) && !process->withdrawn_at)
        require(NO_NEEDLESS_WRITE, !type_equal(&type_registration, before, after), "%s was written again",
                after->id);

    /* A script fails once its task is on the way down. */
    if (process && instance->restarted_at >= process->started_at)
        return;
    nanos passing_since = instance->entries[declaration].passing_since;
    if (declaration == DECLARED_AS_SIDECAR || !process_is_well(process) || !passing_since ||
        world.now < MAX(passing_since, process->listens_at) + LISTING_LAG)
        return;
    bool is_edit = !text_equal(registration_fingerprint(before), registration_fingerprint(after));
    require(is_edit ? EDIT_KEEPS_ALL : instance_blame(instance, EDIT_KEEPS_ALL),
            registration_status(after) == HEALTH_PASSING, "%s stopped passing while its task was well",
            after->id);
}

void judge_write(const struct host *writer, const struct registration *before,
                 const struct registration *after)
{
    const struct registration *entry = after ? after : before;
    struct instance *instance = entry_instance(entry);
    trace("%s %s, %s",
          !after   ? "removes"
          : before ? "updates"
                   : "adds",
          entry->id, enum_name(&type_health_status, (int)registration_status(entry)));
    if (stillness)
        violate(*stillness, "%s was %s", entry->id, after ? "written" : "removed");
    if (!after) {
        judge_removal(writer, instance, before);
    } else {
        judge_identity(instance, before, after);
        if (before)
            judge_rewrite(writer, instance, before, after);
        else
            judge_arrival(instance, after);
        if (registration_status(after) == HEALTH_PASSING &&
            (!before || registration_status(before) != HEALTH_PASSING))
            judge_evidence(instance, after, !before);
    }
    judge_note_entry(entry, after != NULL);
}
