#include "sim/world/judge.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* For how long a change is put down to an edit or a restart. */
#define AFTERMATH (5 * SECOND)

static const struct {
    int invariant;
    const char *text;
} checks[] = {
#define CHECK(name, invariant, text) {invariant, text},
#include "sim/world/checks.def"
#undef CHECK
};

static _Atomic uint64_t *counts;

struct instances instances;
const enum check *stillness;

void judge_open(void)
{
    counts =
        mmap(NULL, CHECK_COUNT * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (counts == MAP_FAILED)
        abort();
}

void exercise(enum check check)
{
    counts[check]++;
}

void violate(enum check check, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = text_vformat(format, args);
    va_end(args);
    printf("seed %" PRIu64 " breaks invariant %d (%s) at %.4f s: %s\n", world.seed, checks[check].invariant,
           checks[check].text, (double)world.now / SECOND, message);
    fflush(stdout);
    _exit(EXIT_INVARIANT_BASE + checks[check].invariant);
}

bool judge_report(void)
{
    bool all_were_exercised = true;
    printf("invariant  exercised  check\n");
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        uint64_t count = counts[i];
        printf("%9d %10" PRIu64 "  %s%s\n", checks[i].invariant, count, checks[i].text,
               count ? "" : ": NEVER EXERCISED");
        all_were_exercised &= count > 0;
    }
    return all_were_exercised;
}

/* ---- What is so ---- */

const char *role_task(enum role role)
{
    static const char *const names[] = {"web", "web-proxy", "connect-proxy-web", "prepare", "clean"};
    return names[role];
}

enum role role_of_declaration(enum declaration declaration)
{
    static const enum role roles[] = {ROLE_WEB, ROLE_TWIN, ROLE_SIDECAR};
    return roles[declaration];
}

bool process_is_alive(const struct process *process)
{
    return process && process->started_at && !process->ended_at;
}

bool process_is_well(const struct process *process)
{
    return process_is_alive(process) && !process->sick_at && world.now >= process->listens_at;
}

struct instance *instance_find(const char *id)
{
    vec_each (instance, &instances)
        if (text_equal((*instance)->record->id, id))
            return *instance;
    return NULL;
}

struct process *instance_process(const struct instance *instance, enum role role)
{
    for (size_t i = instance->processes.len; i-- > 0;)
        if (instance->processes.items[i]->role == role)
            return instance->processes.items[i];
    return NULL;
}

int64_t instance_port(const struct instance *instance, enum role role)
{
    static const char *const labels[ROLE_COUNT] = {"http", "admin", "connect-proxy-web"};
    vec_each (port, &instance->record->resources.shared.ports)
        if (text_equal(port->label, labels[role]))
            return port->value;
    return 0;
}

char *instance_endpoint(const struct instance *instance, enum role role)
{
    const char *address = instance->host->address;
    return text_format(strchr(address, ':') ? "[%s]:%" PRId64 : "%s:%" PRId64, address,
                       instance_port(instance, role));
}

enum check instance_blame(const struct instance *instance, enum check otherwise)
{
    nanos latest = MAX(instance->edited_at, instance->host->up_since);
    if (stillness)
        return *stillness;
    if (world.now > latest + AFTERMATH || instance->stirred_at > latest)
        return otherwise;
    return latest == instance->edited_at ? EDIT_KEEPS_ALL : RESTART_KEEPS_ALL;
}

void instances_clear(void)
{
    vec_each (each, &instances) {
        struct instance *instance = *each;
        vec_each (process, &instance->processes) {
            timer_stop(&(*process)->timer);
            free(*process);
        }
        vec_clear(&instance->processes);
        for (size_t i = 0; i < DECLARATION_COUNT; i++)
            free(instance->entries[i].id);
        record_unref(instance->record);
        free(instance);
    }
    vec_clear(&instances);
}
