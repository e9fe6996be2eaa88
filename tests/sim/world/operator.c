/* The job, and what its operator does to it. */
#include "model/job_parse.h"
#include "node/allocation_control.h"
#include "sim/world/judge.h"

#include <stdio.h>

/* Commits `call`, an operation on `tx`, unless it is refused or the server is away. */
#define OPERATE(call)                                                               \
    do {                                                                            \
        if (!is_listening(SERVER))                                                  \
            break;                                                                  \
        ON_HOST(SERVER);                                                            \
        trace("operator: %.60s", #call);                                            \
        UNUSED struct outcome outcome = {0};                                        \
        AUTO(transaction_clear) struct transaction tx = server_begin(world.server); \
        if ((call) == 0)                                                            \
            server_commit(world.server, &tx, on_acknowledged, NULL, NULL);          \
    } while (0)

static bool is_listening(const struct host *host)
{
    return host->is_up && world.now >= host->paused_until;
}

static void on_acknowledged(UNUSED void *context, uint64_t index, const struct error *err)
{
    if (!err)
        judge_acknowledged(index);
}

/* ---- The job ---- */

static void add_duration(struct buf *out, const char *key, nanos duration)
{
    if (duration)
        buf_printf(out, "%s = \"%s\"\n", key, duration_text(duration).text);
}

static void add_service(struct buf *out, enum declaration declaration)
{
    const struct setting *setting = &world.setting;
    bool is_groups = declaration == DECLARED_BY_GROUP;
    buf_printf(out,
               "service {\n name = \"web\"\n port = \"%s\"\n tags = [\"v%d\"]\n canary_tags = [\"canary\"]\n"
               " meta { " DECLARER_KEY " = \"%s\" }\n"
               " check {\n type = \"%s\"\n %s interval = \"%ds\"\n timeout = \"1s\"\n"
               "  check_restart {\n limit = %d\n grace = \"%s\"\n }\n }\n",
               is_groups ? "http" : "admin", world.edition.tag, is_groups ? "group" : role_task(ROLE_TWIN),
               is_groups ? "http" : "tcp", is_groups ? "path = \"/health\"\n" : "",
               world.edition.interval_seconds, setting->limit, duration_text(setting->grace).text);
    if (is_groups && world.edition.has_script)
        buf_add_text(out,
                     "check {\n type = \"script\"\n task = \"web\"\n command = \"x\"\n interval = \"3s\"\n"
                     " timeout = \"1s\"\n}\n");
    if (is_groups && setting->names_task)
        buf_add_text(out, "task = \"web\"\n");
    if (is_groups && setting->has_sidecar)
        buf_printf(out,
                   "connect {\n sidecar_service {}\n sidecar_task {\n shutdown_delay = \"0s\"\n"
                   " kill_timeout = \"%s\"\n }\n}\n",
                   duration_text(setting->kill_timeout).text);
    buf_add_text(out, "}\n");
}

static void add_task(struct buf *out, enum role role)
{
    buf_printf(out, "task \"%s\" {\n driver = \"raw_exec\"\n config { command = \"release-%d\" }\n",
               role_task(role), world.edition.release);
    add_duration(out, "kill_timeout", world.setting.kill_timeout);
    if (role <= ROLE_TWIN)
        add_duration(out, "shutdown_delay", world.setting.task_delay);
    else
        buf_printf(out, "lifecycle { hook = \"%s\" }\n", role == ROLE_PRESTART ? "prestart" : "poststop");
    if (role == (world.setting.has_twin ? ROLE_TWIN : ROLE_WEB) && world.edition.is_broken)
        buf_add_text(out, "env { BROKEN = \"1\" }\n");
    if (role == ROLE_TWIN)
        add_service(out, DECLARED_BY_TWIN);
    buf_add_text(out, "}\n");
}

static void add_group(struct buf *out)
{
    const struct setting *setting = &world.setting;
    struct time_text min_healthy_time = duration_text(setting->min_healthy_time);
    buf_printf(out,
               "group \"g\" {\n count = %d\n network {\n mode = \"%s\"\n port \"http\" {}\n %s }\n"
               " restart {\n attempts = 2\n interval = \"1m\"\n delay = \"2s\"\n mode = \"fail\"\n }\n"
               " reschedule {\n delay = \"5s\"\n delay_function = \"constant\"\n }\n"
               " migrate { min_healthy_time = \"%s\" }\n"
               " update {\n canary = %d\n auto_revert = true\n min_healthy_time = \"%s\"\n"
               "  healthy_deadline = \"40s\"\n progress_deadline = \"1m\"\n }\n",
               world.edition.count, setting->has_sidecar ? "bridge" : "host",
               setting->has_twin ? "port \"admin\" {}\n" : "", min_healthy_time.text, setting->has_canary,
               min_healthy_time.text);
    add_duration(out, "shutdown_delay", setting->group_delay);
    add_duration(out, "max_client_disconnect", setting->max_disconnect);
    add_duration(out, "stop_after_client_disconnect", setting->stop_after_disconnect);
    add_service(out, DECLARED_BY_GROUP);
    add_task(out, ROLE_WEB);
    if (setting->has_twin)
        add_task(out, ROLE_TWIN);
    if (setting->has_hooks) {
        add_task(out, ROLE_PRESTART);
        add_task(out, ROLE_POSTSTOP);
    }
    buf_add_text(out, "}\n");
}

static struct job *write_job(void)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, "job \"web\" {\n");
    add_group(&text);
    buf_add_text(&text, "}\n");
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    struct job *job = job_parse(&(struct source){"job", text.data, text.len},
                                &(struct job_parse_options){.format = JOB_FORMAT_HCL2}, NULL, &diagnostics);
    if (job)
        job_canonicalize(job);
    if (job && job_validate(job, NULL, &diagnostics) == 0)
        return job;
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &text);
    fputs(buf_text(&text), stderr);
    abort();
}

void operator_submit(void)
{
    const struct edition *edition = &world.edition;
    trace("job: count %d, tag v%d, release %d%s, interval %d s%s", edition->count, edition->tag,
          edition->release, edition->is_broken ? " (broken)" : "", edition->interval_seconds,
          edition->has_script ? ", a script" : "");
    AUTO(unref_record) struct job *job = write_job();
    OPERATE(job_register(&tx, &(struct job_registration){.job = job}, &outcome, NULL));
}

void operator_edit(void)
{
    struct edition *edition = &world.edition;
    switch (below(8)) {
    case 0:
        edition->interval_seconds = edition->interval_seconds % 3 + 1;
        break;
    case 1:
        edition->has_script = !edition->has_script;
        break;
    case 2:
        edition->count = edition->count % 2 + 1;
        break;
    case 3:
    case 4:
        edition->release++;
        edition->is_broken = chance(25);
        break;
    default:
        edition->tag = (edition->tag + 1) % 3;
    }
    operator_submit();
}

/* ---- Everything else ---- */

static const struct listing *current_listing(void)
{
    return state_listing(store_pending(world.store), "default", "web");
}

static const struct deployment *current_deployment(void)
{
    const struct listing *listing = current_listing();
    return listing ? state_latest_deployment(store_pending(world.store), listing) : NULL;
}

static void promote(void)
{
    const struct deployment *deployment = SERVER->is_up ? current_deployment() : NULL;
    if (deployment_is_active(deployment) && deployment_awaits_promotion(deployment))
        OPERATE(deployment_promote(&tx, deployment->id, NULL, &outcome, NULL));
}

static void restart(struct instance *instance)
{
    struct host *host = instance->host;
    ON_HOST(host);
    struct allocation_runner *runner =
        is_listening(host) ? node_runtime_find(host->runtime, instance->record->id, NULL) : NULL;
    if (!runner)
        return;
    trace("operator: restarts %.8s", instance->record->id);
    instance->restarted_at = instance->stirred_at = world.now;
    instance->restarts_all = chance(50);
    if (instance->restarts_all && !world.setting.has_sidecar && chance(50))
        allocation_restart(runner, NULL, NULL);
    else if (instance->restarts_all)
        allocation_restart_all(runner, NULL);
    else
        allocation_restart(runner, role_task(world.setting.has_twin && chance(50) ? ROLE_TWIN : ROLE_WEB),
                           NULL);
}

void operator_collect(void)
{
    ON_HOST(SERVER);
    trace("operator: collects garbage");
    if (is_listening(SERVER))
        server_collect(world.server, NULL, NULL);
}

void operator_meddle(void)
{
    if (instances.len == 0)
        return;
    struct instance *instance = instances.items[instances.len - 1 - below(MIN(instances.len, 2))];
    switch (below(10)) {
    case 0:
        OPERATE(allocation_stop(&tx, instance->record->id, false, &outcome, NULL));
        return;
    case 1:
        OPERATE(job_deregister(&tx, &(struct job_removal){"default", "web", chance(50)}, &outcome, NULL));
        return;
    case 2:
    case 3:
        OPERATE(node_set_drain(&tx, instance->host->id.text,
                               &(struct drain_order){.spec = &(struct drain_spec){HOUR}}, NULL));
        return;
    case 4:
        operator_collect();
        return;
    case 5:
        promote();
        return;
    default:
        restart(instance);
    }
}

static bool is_beyond_waiting(void)
{
    const struct listing *listing = current_listing();
    if (!listing || listing->job->stop)
        return true;
    vec_each (task, &listing->job->groups.items[0].tasks)
        if (strmap_get(&task->env, "BROKEN"))
            return true;
    const struct deployment *deployment = current_deployment();
    return deployment && deployment->status == DEPLOYMENT_FAILED &&
           deployment->job_version == listing->job->version;
}

void operator_mend(void)
{
    nodes_each(host)
    {
        const struct node *node = state_node(store_pending(world.store), host->id.text);
        if (node && node->eligibility == NODE_INELIGIBLE)
            OPERATE(node_set_drain(&tx, node->id, &(struct drain_order){.mark_eligible = true}, NULL));
    }
    promote();
    if (!is_beyond_waiting())
        return;
    world.edition.release++;
    world.edition.is_broken = false;
    operator_submit();
}

void operator_purge(void)
{
    OPERATE(job_deregister(&tx, &(struct job_removal){"default", "web", .purge = true}, &outcome, NULL));
}
