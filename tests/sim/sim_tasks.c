/* Allocations under their real machines, on a fake driver. */
#include "base/json.h"
#include "model/node.h"
#include "sim/sim.h"

#include <string.h>

/* Task 0 is a prestart task. The group's service reaches task 1, and each main task has one of its own. */
static const char *const task_names[SIM_TASKS] = {"prepare", "web", "web-helper"};

size_t sim_task_of(const char *service)
{
    return text_equal(service, "web-helper") ? 2 : 1;
}

static void write_service(struct buf *out, const struct sim_job *job, const char *name, const char *more)
{
    buf_printf(out,
               "{'Name': '%s', 'PortLabel': 'http', 'Tags': ['v%u'], %s 'Checks': [{'Type': 'tcp', "
               "'Interval': '%us', 'Timeout': '1s', 'CheckRestart': {'Limit': %u, 'Grace': '%us'}}",
               name, job->tag, more, job->interval_seconds, job->limit, job->grace_seconds);
    if (job->has_second_check)
        buf_add_text(out, ", {'Type': 'script', 'Command': 'x', 'Interval': '3s', 'Timeout': '1s'}");
    buf_add_text(out, "]}");
}

static struct job *job_from(const struct sim_job *settings)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, "{'ID': 'job', 'TaskGroups': [{'Name': 'group', 'RestartPolicy': "
                        "{'Attempts': 1000, 'Interval': '24h', 'Delay': '7s'}, 'Services': [");
    AUTO(free_text)
    char *more = text_format("%s %s", settings->names_task ? "'TaskName': 'web'," : "",
                             settings->has_sidecar ? "'Connect': {'SidecarService': {'Port': 'http'}}," : "");
    write_service(&text, settings, "web", more);
    buf_add_text(&text, "], 'Tasks': [{'Name': 'prepare', 'Lifecycle': {'Hook': 'prestart'}}");
    for (size_t i = 1; i < SIM_TASKS; i++) {
        buf_printf(&text, ", {'Name': '%s', 'ShutdownDelay': '%us', 'Services': [", task_names[i],
                   settings->shutdown_delay_seconds);
        write_service(&text, settings, task_names[i], "");
        buf_add_text(&text, "]}");
    }
    buf_add_text(&text, "]}]}");
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';

    struct job *job = record_new(&type_job);
    if (json_decode(&type_job, text.data, text.len, 0, job, NULL) < 0)
        abort();
    job_canonicalize(job);

    /* The sidecar's entry matters here, and its task does not. */
    struct task_group *group = &job->groups.items[0];
    while (group->tasks.len > SIM_TASKS)
        type_clear(&type_task, &group->tasks.items[--group->tasks.len]);
    text_set(&group->services.items[0].checks.items[group->services.items[0].checks.len - 1].task_name,
             settings->names_task || settings->has_second_check ? "web" : NULL);
    return job;
}

static const struct task_group *group_of(const struct sim_allocation *allocation)
{
    return &allocation->record->job->groups.items[0];
}

bool sim_process_is_alive(const struct sim_process *process)
{
    return process->started_at && !process->ended_at;
}

enum health_status sim_probe(struct sim_allocation *allocation, const char *service)
{
    struct sim_process *process = &allocation->processes[sim_task_of(service)];
    if (sim_process_is_alive(process) && !process->is_sick && allocation->sim->now >= process->listens_at)
        return HEALTH_PASSING;
    return HEALTH_CRITICAL;
}

/* ---- The driver ---- */

static void start(struct sim_allocation *allocation, size_t task)
{
    struct sim *sim = allocation->sim;
    struct sim_process *process = &allocation->processes[task];
    uint64_t run = allocation->machine.tasks.items[task].run;
    if (process->run == run)
        return;
    sim_require(sim, !sim_process_is_alive(process) && !process->starts_at, "two copies of %s would run",
                task_names[task]);
    nanos pull = sim_chance(sim, 25) ? 20 * SECOND : 50 * MILLISECOND;
    *process = (struct sim_process){.run = run, .starts_at = sim_soon(sim, pull)};
}

static void check_way_down(struct sim_allocation *allocation, size_t task)
{
    struct sim *sim = allocation->sim;
    const struct sim_process *process = &allocation->processes[task];
    if (task == 0 || !sim_process_is_alive(process))
        return;
    sim_require(sim, process->withdrawn_at, "one way down: %s was signalled unwithdrawn", task_names[task]);
    sim_require(sim, sim->now >= process->withdrawn_at + allocation->settings.shutdown_delay_seconds * SECOND,
                "one way down: %s was signalled inside its shutdown delay", task_names[task]);
    if (sim->troubled_at && sim->now < sim->troubled_at + WITHDRAWAL_LIMIT + 10 * SECOND)
        return;

    AUTO(registration_list_clear) struct registration_list held = {0};
    sim_registry_list(sim, &held);
    AUTO(free_text)
    char *id = registration_id(allocation->record->id, task_names[task], task_names[task], "http", 0);
    vec_each (entry, &held)
        sim_require(sim, !text_equal(entry->id, id), "one way down: %s is still registered at the signal",
                    id);
}

static void carry_out(struct sim_allocation *allocation, const struct effect *effect)
{
    struct sim *sim = allocation->sim;
    if (effect->kind == EFFECT_SET_UP || effect->kind == EFFECT_TEAR_DOWN) {
        allocation->set_up_at = effect->kind == EFFECT_SET_UP ? sim_soon(sim, SECOND) : 0;
        allocation->torn_down_at = effect->kind == EFFECT_TEAR_DOWN ? sim_soon(sim, SECOND) : 0;
        return;
    }
    struct sim_process *process = &allocation->processes[effect->task];
    if (effect->kind == EFFECT_PREPARE || effect->kind == EFFECT_ABANDON) {
        process->prepared_at = effect->kind == EFFECT_PREPARE ? sim_soon(sim, SECOND) : 0;
    } else if (effect->kind == EFFECT_START) {
        start(allocation, effect->task);
    } else if (effect->kind == EFFECT_SIGNAL) {
        sim_trace(sim, "signal to %s of %s", task_names[effect->task], allocation->record->id);
        sim->counts.signals++;
        check_way_down(allocation, effect->task);
        process->exits_at = sim_soon(sim, 8 * SECOND);
    } else if (effect->kind == EFFECT_KILL && !process->ended_at) {
        process->starts_at = 0;
        process->ended_at = sim->now;
    }
}

/* ---- The node ---- */

static struct task_env environment(void *context, const struct task *task)
{
    static const struct node node = {0};
    return task_env_build(&(struct task_env_input){.allocation = context, .node = &node, .task = task});
}

static void show(struct sim_allocation *allocation)
{
    struct allocation_view view = {.allocation = allocation->record,
                                   .network_ready = allocation->machine.is_set_up,
                                   .withdrawn = allocation_machine_is_withdrawn(&allocation->machine),
                                   .environment = environment,
                                   .context = allocation->record};
    for (size_t i = 0; i < SIM_TASKS; i++) {
        const struct task_machine *machine = &allocation->machine.tasks.items[i];
        vec_push(&view.tasks, (struct task_view){
                                  .task = &group_of(allocation)->tasks.items[i],
                                  .running = machine->alive,
                                  .withdrawn = allocation_machine_task_is_withdrawn(&allocation->machine, i),
                                  .finished = machine->phase == PHASE_DEAD,
                                  .started_at = machine->started_at});
        if (task_machine_is_stopping(machine) && !allocation->processes[i].withdrawn_at)
            allocation->processes[i].withdrawn_at = allocation->sim->now;
    }
    sim_services_show(allocation, &view);
    vec_clear(&view.tasks);
}

void sim_allocation_step(struct sim_allocation *allocation, struct life_event event)
{
    struct sim *sim = allocation->sim;
    sim_trace(sim, "%s: event %d for task %zd", allocation->record->id, (int)event.kind, event.task);
    allocation->is_told_to_stop |= event.kind == LIFE_ON_STOP;
    AUTO(free_vec) struct effects effects = {0};
    allocation_machine_step(&allocation->machine, &event,
                            &(struct life_step){allocation->record->job, group_of(allocation), sim->now,
                                                30 * SECOND, &sim->random, &effects});
    vec_each (effect, &effects)
        if (effect->kind <= EFFECT_RELEASE)
            carry_out(allocation, effect);
    show(allocation);
    if (allocation->machine.stage != STAGE_DONE)
        return;

    sim_require(sim, allocation->is_told_to_stop, "%s ended unasked", allocation->record->id);
    for (size_t i = 0; i < SIM_TASKS; i++)
        sim_require(sim, !sim_process_is_alive(&allocation->processes[i]), "%s outlives its allocation",
                    task_names[i]);
    sim_registry_allocation_ended(sim, allocation->record->id);
    sim_allocation_clear(allocation);
}

static void adopt_settings(struct sim_allocation *allocation)
{
    AUTO(unref_record) struct job *job = job_from(&allocation->settings);
    record_assign(&allocation->record->job, job);
}

void sim_allocation_place(struct sim *sim, struct sim_allocation *allocation)
{
    struct allocation *record = record_new(&type_allocation);
    record->id = text_format("a%u", ++sim->allocations_made);
    record->name = text_dup("job.group[0]");
    record->node_id = text_dup(SIM_NODE_ID);
    record->task_group = text_dup("group");
    *vec_add(&record->resources.shared.ports) =
        (struct allocated_port){.label = text_dup("http"),
                                .value = 20000,
                                .host_ip = text_dup(sim_chance(sim, 50) ? "fd00::1" : "10.0.0.1")};

    *allocation = (struct sim_allocation){.sim = sim, .record = record};
    allocation->settings = (struct sim_job){.interval_seconds = 1 + (unsigned)random_below(&sim->random, 6),
                                            .grace_seconds = 4 + (unsigned)random_below(&sim->random, 8),
                                            .limit = 1 + (unsigned)random_below(&sim->random, 3),
                                            .shutdown_delay_seconds = (unsigned)random_below(&sim->random, 3),
                                            .has_sidecar = sim_chance(sim, 30),
                                            .names_task = sim_chance(sim, 50)};
    adopt_settings(allocation);
    allocation_machine_init(&allocation->machine, group_of(allocation));
    sim_allocation_step(allocation, (struct life_event){LIFE_ON_RESUME});
}

void sim_allocation_edit(struct sim_allocation *allocation)
{
    struct sim_job *settings = &allocation->settings;
    switch (random_below(&allocation->sim->random, 5)) {
    case 0:
        settings->interval_seconds = settings->interval_seconds % 6 + 1;
        break;
    case 1:
        settings->has_second_check = !settings->has_second_check;
        break;
    case 2:
        settings->has_sidecar = !settings->has_sidecar;
        break;
    default:
        settings->tag = (settings->tag + 1) % 3;
    }
    adopt_settings(allocation);
    sim_allocation_step(allocation, (struct life_event){LIFE_ON_TIMER});
}

void sim_allocation_resume(struct sim_allocation *allocation)
{
    AUTO(free_text)
    char *stored = json_encode_text(&type_allocation_machine, &allocation->machine, JSON_INTERNAL);
    type_clear(&type_allocation_machine, &allocation->machine);
    if (json_decode(&type_allocation_machine, stored, strlen(stored), JSON_INTERNAL, &allocation->machine,
                    NULL) < 0)
        abort();
    allocation->set_up_at = allocation->torn_down_at = 0;
    for (size_t i = 0; i < SIM_TASKS; i++)
        allocation->processes[i].prepared_at = 0;
    sim_allocation_step(allocation, (struct life_event){LIFE_ON_RESUME});
}

/* Processes come and go whether or not the agent is there. */
static bool advance_process(struct sim *sim, struct sim_process *process, size_t task, nanos *next)
{
    if (sim_is_due(sim, process->starts_at, next)) {
        process->starts_at = 0;
        process->started_at = sim->now;
        process->listens_at = sim_soon(sim, 3 * SECOND);
        process->exits_at = task == 0 ? sim_soon(sim, 15 * SECOND) : 0;
        return true;
    }
    if (!sim_process_is_alive(process) || !sim_is_due(sim, process->exits_at, next))
        return false;
    process->ended_at = sim->now;
    return true;
}

static bool find_task_event(struct sim *sim, struct sim_process *process, struct life_event *event,
                            nanos *next)
{
    if (sim_is_due(sim, process->prepared_at, next)) {
        process->prepared_at = 0;
        event->kind = LIFE_ON_PREPARED;
    } else if (process->started_at && !process->start_is_told) {
        process->start_is_told = true;
        event->kind = LIFE_ON_STARTED;
        event->started_at = process->started_at;
    } else if (process->ended_at && !process->end_is_told) {
        process->end_is_told = true;
        event->kind = process->started_at ? LIFE_ON_EXITED : LIFE_ON_START_FAILED;
        event->success = event->task == 0;
    } else {
        return false;
    }
    return true;
}

static bool find_event(struct sim_allocation *allocation, struct life_event *event, nanos *next)
{
    struct sim *sim = allocation->sim;
    for (event->task = 0; event->task < SIM_TASKS; event->task++)
        if (find_task_event(sim, &allocation->processes[event->task], event, next))
            return true;
    event->task = NO_TASK;
    if (sim_is_due(sim, allocation->set_up_at, next)) {
        allocation->set_up_at = 0;
        event->kind = LIFE_ON_SET_UP;
    } else if (sim_is_due(sim, allocation->torn_down_at, next)) {
        allocation->torn_down_at = 0;
        event->kind = LIFE_ON_TORN_DOWN;
    } else if (allocation_machine_awaits_withdrawal(&allocation->machine) &&
               reconciler_has_withdrawn(sim->reconciler, allocation->record->id)) {
        event->kind = LIFE_ON_WITHDRAWN;
    } else {
        event->kind = LIFE_ON_TIMER;
        return sim_is_due(sim, allocation_machine_deadline(&allocation->machine), next);
    }
    return true;
}

bool sim_allocation_advance(struct sim_allocation *allocation, nanos *next)
{
    for (size_t i = 0; i < SIM_TASKS; i++)
        if (advance_process(allocation->sim, &allocation->processes[i], i, next))
            return true;
    struct life_event event = {0};
    if (allocation->sim->agent_returns_at || !find_event(allocation, &event, next))
        return false;
    sim_allocation_step(allocation, event);
    return true;
}

void sim_allocation_clear(struct sim_allocation *allocation)
{
    record_unref(TAKE(allocation->record));
    type_clear(&type_allocation_machine, &allocation->machine);
}
