/* One seed: a job is submitted, faults strike, and then the cluster must settle, rest, and clear up. */
#include "base/log.h"
#include "sim/world/judge.h"

#define PATIENCE (5 * MINUTE)
/* Longer than two of Consul's listings, and than a check's interval. */
#define REST (5 * SECOND)

static nanos seconds_below(uint64_t bound)
{
    return (nanos)below(bound) * SECOND;
}

/* Most seeds are small, since many small worlds find more than a few large ones do in the same time. */
static size_t choose_setting(void)
{
    bool is_large = world.seed % 50 == 0;
    struct setting *setting = &world.setting;
    setting->nodes = is_large ? NODES_MAX : 1 + chance(35);
    setting->uses_consul = chance(50);
    setting->shares_consul = chance(50);
    setting->has_twin = chance(25);
    setting->has_sidecar = chance(12);
    setting->has_hooks = chance(10);
    setting->names_task = chance(50);
    setting->has_canary = chance(25);
    setting->group_delay = seconds_below(2);
    setting->task_delay = seconds_below(3);
    setting->kill_timeout = SECOND + seconds_below(3);
    setting->grace = 2 * SECOND + seconds_below(3);
    setting->min_healthy_time = SECOND + seconds_below(2);
    setting->limit = 1 + (int)below(3);
    if (chance(30))
        *(chance(70) ? &setting->max_disconnect : &setting->stop_after_disconnect) =
            5 * SECOND + seconds_below(15);
    world.edition.count = is_large ? 3 : 1 + chance(12);
    world.edition.interval_seconds = 1 + (int)below(3);
    world.edition.has_script = chance(15);
    return is_large ? 16 : 2 + below(5);
}

/* ---- Faults ---- */

static struct host *any_node(void)
{
    if (instances.len && chance(70))
        return instances.items[instances.len - 1]->host;
    return &world.hosts[2 + below(world.setting.nodes)];
}

static void hurt_a_process(void)
{
    if (instances.len == 0)
        return;
    const struct instance *instance = instances.items[instances.len - 1 - below(MIN(instances.len, 2))];
    struct process *process =
        instance_process(instance, world.setting.has_twin && chance(40) ? ROLE_TWIN : ROLE_WEB);
    if (!process_is_alive(process))
        return;
    if (chance(50)) {
        process_end(process, 1);
    } else if (!process->sick_at) {
        trace("%.8s/%s falls sick", instance->record->id, role_task(process->role));
        process->sick_at = world.now;
    }
}

static void damage_a_record(struct host *host)
{
    struct instance *instance = instances.len ? instances.items[below(instances.len)] : NULL;
    AUTO(free_text) char *key = instance ? text_format("allocations/%s", instance->record->id) : NULL;
    if (!key || !disk_damage(host->disk, key))
        return;
    trace("%s is damaged on %s", key, host->name);
    instance->damaged_at = world.now;
}

static void crash_a_node(void)
{
    struct host *host = any_node();
    if (!host->is_up)
        return;
    nanos downtime = up_to(chance(70) ? SECOND : 12 * SECOND);
    bool was_writing = world.now < host->wrote_at + 50 * MILLISECOND;
    judge_exposure(host, RESTART_KEEPS_ALL);
    agent_crash(host, downtime);
    bool reboots = chance(15), is_damaged = chance(12);
    if (reboots) {
        trace("%s reboots", host->name);
        processes_lose_power(host);
        network_reset(host);
        host->boot_id = random_uuid(&world.random);
        host->booted_at = world.now - up_to(MINUTE);
    }
    if (is_damaged)
        damage_a_record(host);
    if (was_writing || reboots || is_damaged)
        host_trouble(host, world.now + downtime);
}

static void crash_the_server(void)
{
    nanos downtime = up_to(chance(60) ? SECOND : 12 * SECOND);
    judge_exposure(SERVER, OUTAGE_KEEPS_TASKS);
    host_trouble(SERVER, world.now + downtime);
    agent_crash(SERVER, downtime);
}

static void cut_a_node_off(void)
{
    struct host *host = any_node();
    nanos duration = up_to(16 * SECOND);
    trace("%s is cut off for %s", host->name, duration_text(duration).text);
    judge_exposure(host, OUTAGE_KEEPS_TASKS);
    host->cut_off_until = MAX(host->cut_off_until, world.now + duration);
    host_trouble(host, host->cut_off_until);
}

static void upset_the_registry(void)
{
    struct host *host = any_node();
    if (!world.setting.uses_consul) {
        crash_the_server();
    } else if (chance(50)) {
        consul_agent_tamper(host->consul);
    } else {
        judge_exposure(host, OUTAGE_KEEPS_TASKS);
        consul_agent_restart(host->consul, up_to(8 * SECOND), chance(50));
    }
}

/* The server's stored deadlines are on its wall clock, so that jumps by no more than a seed can wait out. */
static void set_a_clock(void)
{
    struct host *host = chance(40) ? SERVER : any_node();
    nanos reach = host == SERVER ? MINUTE : 24 * HOUR;
    host->wall_offset = up_to(2 * reach) - reach;
    trace("the clock of %s is now off by %s", host->name, duration_text(host->wall_offset).text);
}

/* To a frozen agent, its monotonic clock jumps. */
static void freeze_or_fill_disk(void)
{
    struct host *host = chance(40) ? SERVER : any_node();
    nanos until = world.now + up_to(8 * SECOND);
    bool freezes = host->is_up && chance(50);
    trace("%s %s for %s", host->name, freezes ? "freezes" : "has a full disk",
          duration_text(until - world.now).text);
    if (freezes)
        host->thawed_at = host->paused_until = MAX(host->paused_until, until);
    else
        disk_fail_until(host->disk, until);
    host_trouble(host, until);
}

static void storm(size_t faults)
{
    static void (*const kinds[])(void) = {
        operator_edit,   operator_edit,      operator_edit,      operator_meddle,
        operator_meddle, hurt_a_process,     hurt_a_process,     crash_a_node,
        crash_a_node,    crash_a_node,       crash_the_server,   cut_a_node_off,
        set_a_clock,     upset_the_registry, upset_the_registry, freeze_or_fill_disk,
    };
    world.loss_percent = chance(40) ? 1 + (unsigned)below(10) : 0;
    /* Half strike a few turns after the last, and so in the midst of what that set off. */
    for (size_t i = 0; i < faults; i++) {
        world_run(up_to(i == 0 ? 12 * SECOND : 6 * SECOND),
                  chance(i == 0 ? 15 : 50) ? below(80) : UINT64_MAX);
        kinds[below(ARRAY_LEN(kinds))]();
    }
    world_pass(SECOND);
    world.loss_percent = 0;
    while (world.now <= world.faults_end)
        world_pass(world.faults_end + MILLISECOND - world.now);
}

/* ---- Afterwards ---- */

/* Once the judge has been content for `steady`, or the patience is over, it insists. */
static void await(bool (*judge)(bool insists), void (*meanwhile)(void), nanos steady)
{
    nanos content_since = world.now;
    for (nanos end = world.now + PATIENCE; world.now < end && world.now <= content_since + steady;) {
        if (meanwhile)
            meanwhile();
        world_pass(SECOND);
        if (!judge(false))
            content_since = world.now;
    }
    judge(true);
}

static void hold_still(enum check check)
{
    stillness = &check;
    world_pass(REST);
    stillness = NULL;
    exercise(check);
}

static void have_an_entry_refused(void)
{
    struct consul_agent *consul = any_node()->consul;
    consul->refused_task = "group";
    consul_agent_restart(consul, 0, false);
    await(judge_refusal, NULL, 0);
    consul->refused_task = NULL;
    host_trouble(SERVER, world.now);
    await(judge_settled, NULL, 0);
}

void story_play(uint64_t seed, bool is_traced)
{
    world = (struct world){.seed = seed, .random = {{seed, 1}}, .is_traced = is_traced, .now = SECOND};
    world.current = OUTSIDE;
    OUTSIDE->name = "";
    log_threshold = is_traced ? LOG_DEBUG : LOG_OFF;
    size_t faults = choose_setting();
    agents_open();
    world_pass(SECOND / 5);
    operator_submit();

    storm(faults);
    trace("the faults have ended");
    await(judge_settled, operator_mend, REST);
    trace("the cluster has settled");
    hold_still(QUIET_AT_REST);
    if (chance(30)) {
        agent_crash(chance(75) ? any_node() : SERVER, up_to(SECOND));
        hold_still(RESTART_KEEPS_ALL);
    }
    if (world.setting.uses_consul && world.setting.has_twin && chance(25))
        have_an_entry_refused();
    if (chance(25)) {
        operator_purge();
        await(judge_emptied, operator_collect, 0);
    }

    agents_close();
    network_clear();
    judge_server_clear();
    instances_clear();
    loop_clear();
}
